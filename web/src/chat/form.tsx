// The inputs of a signature as form controls, and back into a JSON object.
import { h } from "preact";
import type { Fields, Schema } from "../api/types";
import { label, parseJSON } from "../ui/format";
import { readAttachment } from "./attachments";

type Control = "choice" | "number" | "line" | "text" | "lines" | "file" | "json";

const isMedia = (schema?: Schema) => Boolean(schema?.properties?.mimeType && schema.properties.data);

function controlFor(schema: Schema): Control {
  if (schema.enum || schema.type === "boolean") return "choice";
  if (schema.type === "number" || schema.type === "integer") return "number";
  if (schema.type === "string") return schema.format ? "line" : "text";
  if (isMedia(schema) || isMedia(schema.items)) return "file";
  return schema.items?.type === "string" ? "lines" : "json";
}

const inputTypes: Record<string, string> = { uri: "url", email: "email", date: "date", "date-time": "datetime-local" };

function Input({ name, schema, required }: { name: string; schema: Schema; required: boolean }) {
  const shared = { name, required };
  switch (controlFor(schema)) {
    case "choice":
      return (
        <select {...shared}>
          <option value="">Choose…</option>
          {(schema.enum ?? ["true", "false"]).map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      );
    case "number":
      return (
        <input {...shared} type="number" min={schema.minimum} max={schema.maximum} step={schema.type === "integer" ? 1 : "any"} />
      );
    case "line":
      return h("input", { ...shared, type: inputTypes[schema.format ?? ""] });
    case "file":
      return <input {...shared} type="file" multiple={schema.type === "array"} />;
    case "text":
      return <textarea {...shared} rows={1} />;
    case "lines":
      return <textarea {...shared} rows={1} placeholder="One on each line" />;
    case "json":
      return <textarea {...shared} rows={1} class="mono" placeholder={JSON.stringify(example(schema))} />;
  }
}

function example(schema: Schema): unknown {
  if (schema.items) return [example(schema.items)];
  if (!schema.properties) return schema.type ?? "any JSON";
  return Object.fromEntries(Object.entries(schema.properties).map(([name, member]) => [name, example(member)]));
}

export function InputFields({ schema }: { schema: Schema }) {
  return (
    <div class="inputs">
      {Object.entries(schema.properties ?? {}).map(([name, field]) => {
        const required = schema.required?.includes(name) ?? false;
        return (
          <label key={name} class={controlFor(field)}>
            <span>
              {label(name)} <small>{field.description ?? (!required && "optional")}</small>
            </span>
            <Input name={name} schema={field} required={required} />
          </label>
        );
      })}
    </div>
  );
}

async function valueOf(name: string, schema: Schema, entries: FormDataEntryValue[]) {
  const [first] = entries;
  if (first instanceof File) {
    if (!first.name) return undefined;
    const files = await Promise.all((entries as File[]).map(readAttachment));
    return schema.type === "array" ? files : files[0];
  }
  if (!first?.trim()) return undefined;
  if (schema.format === "date-time") return new Date(first).toISOString();
  if (schema.type === "string") return first;
  if (controlFor(schema) === "number") return Number(first);
  if (controlFor(schema) === "lines") return first.split(/\r?\n/).filter((line) => line.trim());
  const value = parseJSON(first);
  if (value === undefined) throw new Error(`${label(name)} is not valid JSON.`);
  return value;
}

/** Returns the JSON of the fields that are filled in. */
export async function readFields(schema: Schema, data: FormData) {
  const fields: Fields = {};
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    fields[name] = await valueOf(name, field, data.getAll(name));
  }
  return JSON.stringify(fields);
}
