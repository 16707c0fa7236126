import type { ContentPart } from "@ag-ui/core";
import { kindOf, readDataURL } from "../ui/media";

/** Above this, base64 outgrows what providers take in one request. */
const maxBytes = 20 << 20;

/** A file in the form that a signature's media field takes. */
export interface Attachment {
  name: string;
  mimeType: string;
  data: string;
}

export async function readAttachment(file: File): Promise<Attachment> {
  if (file.size > maxBytes) throw new Error(`${file.name} is larger than ${maxBytes >> 20} MB.`);
  if (file.size === 0) throw new Error(`${file.name} is empty.`);
  const url = await readDataURL(file);
  return { name: file.name, mimeType: file.type || "application/octet-stream", data: url.slice(url.indexOf(",") + 1) };
}

export function contentOf(text: string, attachments: Attachment[]): string | ContentPart[] {
  if (attachments.length === 0) return text;
  const media = attachments.map(({ name, mimeType, data }): ContentPart => {
    const kind = kindOf(mimeType);
    const type = kind === "image" || kind === "audio" || kind === "video" ? kind : "document";
    return { type, source: { type: "data", value: data, mimeType }, metadata: { filename: name } };
  });
  return text ? [{ type: "text", text }, ...media] : media;
}
