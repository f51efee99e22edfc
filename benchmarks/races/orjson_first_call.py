"""orjson 3.8.8 crashes if two threads make the first call that looks up numpy's types."""

import decimal

import orjson

orjson.dumps({"price": decimal.Decimal(1)}, default=str, option=orjson.OPT_SERIALIZE_NUMPY)
