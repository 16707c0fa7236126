// Images, video and other files. A URL that a model wrote can carry what it
// has read to whoever serves it, so nothing remote loads without a click.
import { useSignal } from "@preact/signals";
import { ExternalLink, FileText, ImageOff } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { request } from "../api/http";
import { useLoad } from "./load";

export interface MediaProps {
  url: string;
  name?: string;
  /** "image", "video" or "audio"; anything else is a file to download. */
  kind?: string;
}

/** The path on this server of media that a tool generated, under whichever name the server knows itself by. */
export const storedMedia = (url: string) =>
  /(?:^|\/)(v1\/threads\/(?!(?:\.|%2e){1,2}\/)[\w%.~:@$&+=-]+\/media\/[A-Z0-9]+(?:\?store=[\w%.+-]+)?)$/i.exec(url)?.[1];

export const kindOf = (mimeType: string) => mimeType.split("/")[0];

export const dataURL = (mimeType: string, base64: string) => `data:${mimeType};base64,${base64}`;

export function Media(props: MediaProps) {
  const path = storedMedia(props.url);
  if (path) return <Stored key={path} {...props} url={path} />;
  if (props.url.startsWith("data:")) return <Player {...props} />;
  return <Remote key={props.url} {...props} />;
}

const playable = (kind = "") => ["image", "video", "audio"].includes(kind);

function Player({ url, name, kind }: MediaProps) {
  const failed = useSignal(false);
  const shared = { class: "media", src: url, onError: () => (failed.value = true) };
  if (failed.value) return <Missing>{name || "The media"} could not be shown</Missing>;
  if (kind === "image") return <img {...shared} alt={name || "Image"} />;
  if (kind === "video") return <video {...shared} aria-label={name} controls />;
  if (kind === "audio") return <audio {...shared} aria-label={name} controls />;
  return (
    <a class="chip" href={url} download={name ?? "file"}>
      <FileText /> {name ?? "File"}
    </a>
  );
}

const Missing = ({ children }: { children: string | string[] }) => (
  <span class="chip">
    <ImageOff /> {children}
  </span>
);

/** An element cannot send the key, so the bytes are fetched and shown from memory. */
function Stored({ url, name }: MediaProps) {
  const { value, error } = useLoad(async () => {
    const blob = await (await request(url)).blob();
    // A blob has this page's origin, so it must not keep a type that can hold a script.
    const kind = kindOf(blob.type);
    return {
      kind,
      url: blob.type.includes("svg")
        ? await readDataURL(blob)
        : URL.createObjectURL(playable(kind) ? blob : blob.slice(0, blob.size, "application/octet-stream")),
    };
  }, [url]);
  useEffect(() => () => value && URL.revokeObjectURL(value.url), [value]);
  if (error) return <Missing>{error}</Missing>;
  return value ? <Player {...value} name={name} /> : <span class="chip">Loading…</span>;
}

function Remote(props: MediaProps) {
  const wanted = useSignal(false);
  const url = URL.parse(props.url);
  if (!url || !/^https?:$/.test(url.protocol)) return <Missing>{props.name || "Media"}</Missing>;
  if (url.protocol === "http:" || !playable(props.kind)) {
    return (
      <a class="chip" href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
        <ExternalLink /> Open {props.kind ?? "file"} at {url.host}
      </a>
    );
  }
  if (wanted.value) return <Player {...props} />;
  return (
    <button type="button" class="chip" title={url.href} onClick={() => (wanted.value = true)}>
      <ImageOff /> Load {props.kind} from {url.host}
    </button>
  );
}

export function readDataURL(blob: Blob) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error("The file could not be read."));
    reader.readAsDataURL(blob);
  });
}
