// Typed inputs and outputs, one labelled row for each field.
import { Signal } from "@preact/signals";
import { Data } from "../ui/code";
import { isFields, label } from "../ui/format";
import { Markdown } from "../ui/markdown";
import { dataURL, kindOf, Media } from "../ui/media";

function Value({ value: given, streaming }: { value: unknown; streaming?: boolean }) {
  const value: unknown = given instanceof Signal ? given.value : given;
  if (value === undefined) return <span class="awaited" role="img" aria-label="not written yet" />;
  if (typeof value === "string") return <Markdown text={value} streaming={streaming} />;
  if (Array.isArray(value)) {
    const short = value.every((item) => typeof item !== "object" && String(item).length <= 32);
    return (
      <ul class={short ? "tags" : "items"}>
        {value.map((item: unknown, i) => (
          <li key={i}>{short ? String(item) : <Value value={item} />}</li>
        ))}
      </ul>
    );
  }
  if (!isFields(value)) return <span class="mono">{JSON.stringify(value)}</span>;
  const { mimeType, data, name } = value;
  if (typeof mimeType !== "string" || typeof data !== "string") return <Data text={JSON.stringify(value)} />;
  return <Media url={dataURL(mimeType, data)} kind={kindOf(mimeType)} name={typeof name === "string" ? name : undefined} />;
}

/** A value may be a signal, or undefined while it is awaited. */
export function FieldList({ fields, streaming }: { fields: Iterable<[string, unknown]>; streaming?: boolean }) {
  return (
    <dl class="fields">
      {[...fields].map(([name, value]) => (
        <div key={name}>
          <dt>{label(name)}</dt>
          <dd>
            <Value value={value} streaming={streaming} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
