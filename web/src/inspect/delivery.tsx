import type { Delivery } from "../api/types";
import { Badge, type Tone } from "../ui/controls";
import { count, dotted, label } from "../ui/format";

const tones: Record<string, Tone> = { delivered: "good", delivering: "busy", retrying: "warn", parked: "bad" };

/** A status is a word, and after a failure its reason: "parked: status 500". */
function split({ status }: Delivery) {
  const [word = "", ...reason] = status.split(": ");
  return { word, reason: reason.join(": ") };
}

export function DeliveryBadge({ delivery }: { delivery: Delivery }) {
  const { word } = split(delivery);
  return <Badge tone={tones[word] ?? "plain"}>{label(word)}</Badge>;
}

export const describeDelivery = (delivery: Delivery) =>
  dotted(
    `${count(delivery.eventsDelivered, "event")} delivered`,
    delivery.eventsPending > 0 && `${delivery.eventsPending} pending`,
    split(delivery).reason,
  );
