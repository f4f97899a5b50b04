"""The stable tags by which stored files name ccjax's own code, wherever that code lives.

A tag never changes. A file can reach nothing in ccjax that is not listed here.
"""

CLASSES = {
    "model": "ccjax.evaluation.model.Model",
    "point": "ccjax.evaluation.points.Point",
    "progress": "ccjax.evaluation.search.Progress",
    "support": "ccjax.evaluation.support.Support",
    "records": "ccjax.evaluation.loop.Records",
    "grid": "ccjax.radio.beams.Grid",
    "beam_book": "ccjax.radio.beams.BeamBook",
    "side": "ccjax.radio.beams.Side",
    "table": "ccjax.table.table.Table",
    "chart": "ccjax.chart.autoencoder.Chart",
    "vector": "ccjax.chart.features.Vector",
    "moment": "ccjax.chart.features.Moment",
    "search": "ccjax.trackers.search.Search",
    "recurrent": "ccjax.trackers.recurrent.tracker.Recurrent",
    "levels": "ccjax.trackers.recurrent.tracker.Levels",
    "adaptive": "ccjax.trackers.adaptive.tracker.Adaptive",
    "layout": "ccjax.trackers.adaptive.layout.Layout",
    "site": "ccjax.trackers.adaptive.site.Site",
    "audit": "ccjax.trackers.audit.Audit",
    "reference": "ccjax.trackers.reference.Reference",
    "tally": "ccjax.table.tally.Tally",
    "means": "ccjax.table.tally.Means",
    "paper": "ccjax.trackers.paper.Paper",
    "bfs": "ccjax.trackers.rivals.bfs.Bfs",
    "ekf": "ccjax.trackers.rivals.ekf.Ekf",
    "exhaustive": "ccjax.trackers.rivals.exhaustive.Exhaustive",
    "fingerprint2": "ccjax.trackers.rivals.fingerprint2.Fingerprint2",
    "hierarchical": "ccjax.trackers.rivals.hierarchical.Hierarchical",
    "hold": "ccjax.trackers.rivals.hold.Hold",
    "lstm": "ccjax.trackers.rivals.lstm.Lstm",
    "markov": "ccjax.trackers.rivals.markov.Markov",
    "neighbour": "ccjax.trackers.rivals.neighbour.Neighbour",
    "position": "ccjax.trackers.rivals.position.PositionAided",
    "raster": "ccjax.trackers.rivals.position.Raster",
}
"""What a model is made of."""

_RIVALS = "bfs ekf exhaustive fingerprint2 hierarchical hold lstm markov neighbour position"
TARGETS = {
    "recurrent": "ccjax.trackers.recurrent.fit.fit",
    "adaptive": "ccjax.trackers.adaptive.fit.fit",
    "paper": "ccjax.trackers.paper.fit",
    **{name: f"ccjax.trackers.rivals.{name}.fit" for name in _RIVALS.split()},
    "vector": CLASSES["vector"],
    "moment": CLASSES["moment"],
    "triplet": "ccjax.chart.losses.triplet",
}
"""The trackers, features and losses that a run's settings may name as a `_target_`."""
