"""Prints the catalog's table of models. scripts/catalog.sh installs the sources and runs this.

LiteLLM gives the vendors' own models. genai-prices gives OpenRouter's, and Google's
prices, because it follows Google's aliases to the model that is billed. Pydantic AI
says which of OpenRouter's models take images.
"""

import csv
import json
import re
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import distribution, version
from typing import Any

from genai_prices import data, types

Entry = dict[str, Any]  # one model in LiteLLM's table

# LiteLLM's names of the vendors, and ours.
VENDORS = {
    "openai": "openai", "anthropic": "anthropic", "gemini": "google", "deepseek": "deepseek", "dashscope": "qwen",
    "groq": "groq", "mistral": "mistral", "xai": "xai", "together_ai": "together", "azure": "azure",
}
# OpenAI keeps part of a window for output, and the sources often give the whole.
OPENAI_INPUT_LIMITS = {400_000: 272_000, 1_050_000: 922_000}
TODAY = datetime.now(UTC).date().isoformat()

LITELLM: dict[str, Entry] = json.loads(
    distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json").read_text("utf-8")
)
GENAI = {provider.id: provider for provider in data.providers}
OPENROUTER_INPUTS: dict[str, tuple[str, ...]] = runpy.run_path(
    str(distribution("pydantic-ai-slim").locate_file("pydantic_ai/providers/_openrouter_input_modalities.py"))
)["OPENROUTER_INPUT_MODALITIES"]
TEXT_ONLY = {name.split("/")[-1] for name, inputs in OPENROUTER_INPUTS.items() if "image" not in inputs}


@dataclass(frozen=True)
class Rate:
    """A price, and the conditions under which it replaces those before it."""

    dollars: tuple[float, ...]  # per million tokens: input, output, cache read, cache write
    above: int = 0
    since: str = ""
    days: str = ""
    hours: str = ""


@dataclass(frozen=True)
class Model:
    vendor: str
    name: str
    window: int
    text_only: bool
    withdrawn: bool
    rates: list[Rate]


def during(rate: Rate, start: str, end: str) -> list[Rate]:
    """Limits a rate to a span of the day, which is split if it passes midnight."""
    spans = [(start, end)] if start < end else [(start, "24:00"), ("00:00", end)]
    return [replace(rate, hours=f"{first}-{last}") for first, last in spans if first != last]


def litellm_dollars(entry: Entry, suffix: str = "") -> tuple[float, ...]:
    def cost(key: str) -> float:
        return 1e6 * (entry.get(key + suffix) or entry.get(key) or 0)

    output = max(cost("output_cost_per_token"), cost("output_cost_per_reasoning_token"))
    return cost("input_cost_per_token"), output, cost("cache_read_input_token_cost"), cost("cache_creation_input_token_cost")


def litellm_tiers(entry: Entry) -> list[Rate]:
    if "tiered_pricing" in entry:
        return [Rate(litellm_dollars(tier), int(tier["range"][0])) for tier in entry["tiered_pricing"]]
    rates = [Rate(litellm_dollars(entry))]
    for key in entry:
        if match := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            inclusive = entry["litellm_provider"] == "xai"  # xAI's higher price starts at the limit itself
            rates.append(Rate(litellm_dollars(entry, match[1]), int(match[2]) * 1000 - inclusive))
    return sorted(rates, key=lambda rate: rate.above)


def litellm_rates(entry: Entry) -> list[Rate]:
    rates = litellm_tiers(entry)
    if not all(rates[0].dollars[:2]):
        return []  # LiteLLM also writes zero for a price that it does not know
    if discount := entry.get("off_peak_pricing"):
        for window in discount.get("windows", [discount]):
            rate = Rate(litellm_dollars(entry | discount), days="".join(map(str, window.get("weekdays", []))))
            spans = window["hours_utc"]
            for span in [spans] if isinstance(spans, str) else spans:
                rates += during(rate, *span.split("-"))
    for change in entry.get("scheduled_pricing", []):
        if litellm_tiers(entry | change) != litellm_tiers(entry):
            rates += [replace(rate, since=change["effective_at"][:10]) for rate in litellm_tiers(entry | change)]
    return rates


def genai_tiers(price: types.ModelPrice) -> list[Rate]:
    def cost(column: Any, above: int) -> float:
        if not isinstance(column, types.TieredPrices):
            return float(column or 0)
        return float([column.base, *(tier.price for tier in column.tiers if tier.start <= above)][-1])

    columns = [price.input_mtok, price.output_mtok, price.cache_read_mtok, price.cache_write_mtok]
    starts = {tier.start for column in columns if isinstance(column, types.TieredPrices) for tier in column.tiers}
    return [Rate(tuple(cost(column, above) for column in columns), above) for above in sorted({0, *starts})]


def genai_rates(model: types.ModelInfo) -> list[Rate]:
    if not isinstance(model.prices, list):
        return genai_tiers(model.prices)
    rates: list[Rate] = []
    for price in model.prices:
        for rate in genai_tiers(price.prices):
            match price.constraint:
                case None:
                    rates.append(rate)
                case types.StartDateConstraint(start_date=date):
                    rates.append(replace(rate, since=date.isoformat()))
                case types.TimeOfDateConstraint(start_time=start, end_time=end):
                    rates += during(rate, f"{start:%H:%M}", f"{end:%H:%M}")
                case other:
                    raise ValueError(f"{model.id} has a price with an unknown condition: {other}")
    return rates


def current(rates: list[Rate]) -> list[Rate]:
    """Drops the rates that have been replaced for good, and the dates that have passed."""
    rates = [replace(rate, since="") if rate.since <= TODAY else rate for rate in rates]
    unconditional = [i for i, rate in enumerate(rates) if rate == Rate(rate.dollars)]
    return rates[max(unconditional, default=0):]


def vendor_models() -> Iterator[Model]:
    for key, entry in LITELLM.items():
        provider = entry.get("litellm_provider")
        if provider not in VENDORS or entry.get("mode") not in ("chat", "responses") or not entry.get("max_input_tokens"):
            continue
        name = key.removeprefix(provider + "/")
        if name.startswith("ft:") or provider == "azure" and "/" in name:
            continue  # these name a fine-tune's base model, or a region
        rates, window = litellm_rates(entry), int(entry["max_input_tokens"])
        if not rates and not entry.get("supports_function_calling"):
            continue
        if provider == "gemini" and rates and (billed := GENAI["google"].find_model(name)):
            rates = genai_rates(billed)
        if provider in ("openai", "azure"):
            window = OPENAI_INPUT_LIMITS.get(window, window)
        # Most entries say nothing of images, so a model is text-only only if a source says so.
        takes_images = entry.get("supports_vision", name.split("/")[-1].lower() not in TEXT_ONLY)
        yield Model(VENDORS[provider], name, window, not takes_images, entry.get("deprecation_date", "9") <= TODAY, rates)


def openrouter_models() -> Iterator[Model]:
    for model in GENAI["openrouter"].models:
        rates, window = genai_rates(model), model.context_window or 0
        if "/" not in model.id or model.id.endswith(":batch") or not (window or model.id in OPENROUTER_INPUTS):
            continue
        maker, name = model.id.split("/", 1)
        if maker == "openai":
            window = OPENAI_INPUT_LIMITS.get(window, window)
        if maker == "anthropic":  # OpenRouter gives the window that needs a beta header
            window = LITELLM.get(name.replace(".", "-"), {}).get("max_input_tokens", window)
        if not any(rates[0].dollars) and not name.endswith(":free"):
            rates = []  # a router costs what the model that it picks costs
        inputs = OPENROUTER_INPUTS.get(model.id)
        yield Model("openrouter", model.id, window, inputs is not None and "image" not in inputs, False, rates)


def main() -> None:
    sources = ", ".join(f"{name} {version(name)}" for name in ("litellm", "genai-prices", "pydantic-ai-slim"))
    print(f"# Generated by scripts/catalog.sh on {TODAY} from {sources}; see NOTICE. DO NOT EDIT.")
    print("# vendor,model,window,text only,withdrawn,input,output,cache read,cache write,above,since,days,hours")
    out = csv.writer(sys.stdout, lineterminator="\n")
    models = {(model.vendor, model.name): model for model in (*vendor_models(), *openrouter_models())}
    for _, model in sorted(models.items()):
        facts = [model.vendor, model.name, model.window or "", "y" * model.text_only, "y" * model.withdrawn]
        if not model.rates:
            out.writerow(facts + [""] * 8)
        for rate in current(model.rates):
            dollars = [f"{amount:.6g}" for amount in rate.dollars]
            out.writerow([*facts, *dollars, rate.above or "", rate.since, rate.days, rate.hours])


if __name__ == "__main__":
    main()
