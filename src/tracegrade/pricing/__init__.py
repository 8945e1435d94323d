"""Token usage to dollars, at LiteLLM's rates or the user's own. An unknown price is None, never 0."""

from tracegrade.pricing.catalog import standard_names
from tracegrade.pricing.price_list import PriceList, RatesUsed, pricing_record

__all__ = ["PriceList", "RatesUsed", "pricing_record", "standard_names"]
