"""From the formats of earlier releases to the present ones. Each works on plain JSON."""

from typing import Any

_RIVALS_1 = "bfs ekf exhaustive fingerprint2 hierarchical hold lstm markov neighbour"
_CLASSES_1 = {
    "ccjax.evaluation.tuning:Point": "point",
    "ccjax.radio.beams:Grid": "grid",
    "ccjax.radio.beams:BeamBook": "beam_book",
    "ccjax.radio.beams:Side": "side",
    "ccjax.table.table:Table": "table",
    "ccjax.chart.autoencoder:Chart": "chart",
    "ccjax.chart.features:Vector": "vector",
    "ccjax.chart.features:Moment": "moment",
    "ccjax.trackers.recurrent.tracker:Recurrent": "recurrent",
    "ccjax.trackers.paper:Paper": "paper",
    **{f"ccjax.trackers.{name}:{name.capitalize()}": name for name in _RIVALS_1.split()},
    "ccjax.trackers.position:PositionAided": "position",
    "ccjax.trackers.position:Raster": "raster",
}
_TARGETS_1 = {
    "ccjax.trackers.recurrent.fit.fit": "recurrent",
    **{f"ccjax.trackers.{name}.fit": name for name in f"paper position {_RIVALS_1}".split()},
    "ccjax.chart.features.Vector": "vector",
    "ccjax.chart.features.Moment": "moment",
    "ccjax.chart.losses.triplet": "triplet",
}
_RECURRENT_KNOBS_1 = {
    "price": "probe_threshold",
    "thrift": "first_round_factor",
    "lost": "sweep_threshold",
}


def _tagged(outline: Any) -> Any:
    match outline:
        case {"class": str(name), "fields": dict(fields)}:
            kind = {"tag": _CLASSES_1[name]} if name in _CLASSES_1 else {"outside": name}
            return kind | {"fields": {key: _tagged(item) for key, item in fields.items()}}
        case {"dict": dict(items)}:
            return {"dict": {key: _tagged(item) for key, item in items.items()}}
        case dict():
            return {key: _tagged(item) for key, item in outline.items()}
        case list():
            return [_tagged(item) for item in outline]
    return outline


def model_from_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 named classes by their modules, and `recurrent`'s knobs by other words."""
    fields = {key: _tagged(item) for key, item in fields.items()}
    if fields["tracker"].get("tag") == "recurrent":
        fields["tracker"]["fields"]["learns"] = True  # then a table, and now the power reference
        for point in (*fields["curve"]["list"], *fields["all_in_curve"]["list"]):
            setting = point["fields"]["setting"]
            setting["dict"] = {_RECURRENT_KNOBS_1.get(k, k): v for k, v in setting["dict"].items()}
    return {"tag": "model", "fields": fields}


def target_from_1(target: str) -> str:
    """Version 1 of a run named ccjax's own trackers, features and losses by their modules."""
    return _TARGETS_1.get(target, target)


def settings_from_1(config: Any) -> Any:
    """Version 1 had an option for `recurrent`'s table. `config` is one job's, or a list of them."""
    for job in config if isinstance(config, list) else [config]:
        job.get("trackers", {}).get("recurrent", {}).pop("table", None)
    return config
