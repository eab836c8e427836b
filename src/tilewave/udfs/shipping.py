"""Sending work to processes that may lack Tilewave, or hold another version of it."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import tzdata

from tilewave.pipeline import Pipeline
from tilewave.version import __version__

# Marks our own messages, so that they can be found again inside an engine's traceback.
MARK = "Tilewave: "


def zone_rules(pipeline: Pipeline) -> str | None:
    """The version of the time zone rules, if the pipeline's bits depend on them."""

    def names_a_zone(data: Any) -> bool:
        if isinstance(data, dict):
            zones = {data.get("zone"), data.get("naive_zone")} - {None, "UTC"}
            return bool(zones) or any(map(names_a_zone, data.values()))
        return isinstance(data, list) and any(map(names_a_zone, data))

    return tzdata.IANA_VERSION if names_a_zone(pipeline.to_dict()) else None


def shipped(function: Callable[..., Any], pipeline: Pipeline, *arguments: Any) -> Callable[..., Any]:
    """`function` with its first arguments bound, as a closure that checks the worker before it loads them.

    Engines pickle a closure by value, so this one arrives even where `import tilewave` fails.
    """
    payload = pickle.dumps(partial(function, pipeline, *arguments))
    version, rules, mark = __version__, zone_rules(pipeline), MARK
    remedy = (
        f"Install tilewave {version} on every worker, or ship it: --py-files with the zip from `tilewave zip` "
        "if workers have its dependencies, or else --archives with a packed environment."
    )
    loaded: list[Callable[..., Any]] = []

    def tilewave_task(*values: Any) -> Any:
        if not loaded:
            try:
                import tilewave

                if tilewave.__version__ != version:
                    raise RuntimeError(
                        f"{mark}a worker has tilewave {tilewave.__version__}, not {version}. {remedy}"
                    )
                import tzdata

                if rules not in (None, tzdata.IANA_VERSION):
                    raise RuntimeError(
                        f"{mark}a worker has time zone rules {tzdata.IANA_VERSION}, not {rules}. "
                        "Install one version of the tzdata package everywhere."
                    )
                loaded.append(pickle.loads(payload))
            except ImportError as error:
                raise RuntimeError(f"{mark}a worker cannot import {error.name or error}. {remedy}") from None
        return loaded[0](*values)

    return tilewave_task
