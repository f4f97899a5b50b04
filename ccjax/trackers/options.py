"""The options of ccjax's own trackers. Nothing here imports JAX, so `--help` can list them."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field

from ccjax.settings import Count, Features, NonNegative, Positive, Settings, Share

WITHOUT_SURVEY = "markov", "bandit", "neighbour"
"""The rivals that learn online in a cold start."""


class ChartOptions(Settings):
    """The chart's shape and schedule. Table III is 200 epochs at a constant 1e-4."""

    features: Features | None = None  # None is the paper's vector
    loss: Callable[..., Any] | None = None  # None is the triplet loss
    method: Literal["triplet", "pca"] = "triplet"
    hidden: Annotated[int, Field(ge=2, le=4096)] = 256  # the second layer has half as many
    axes: Annotated[int, Field(ge=1, le=3)] = 2
    steps: Count = 800
    epochs: Count | None = None  # if given, in place of `steps`
    batch: Count = 256
    learning_rate: Positive = 2e-3
    decay: bool = True


class PaperOptions(ChartOptions):
    """`sets`: probe the likeliest pairs, or the product of each side's likeliest beams (eq. 8).

    `next_input`: chart the served pair, or the pair nearest to the decoder's output for it.
    `recovery`: tune partial sweeps and background probes, or sweep every pair as the paper does.
    """

    sets: Literal["joint", "per_side"] = "joint"
    next_input: Literal["served", "decoder"] = "served"
    recovery: Literal["partial", "full"] = "partial"


class Augmentation(Settings):
    """The share of training episodes that is altered in each way."""

    backwards: Share = 0.4
    other_speed: Share = 0.15  # twice or half the survey's
    unfamiliar: Share = 0.06  # the site's rarer pairs are forgotten, as in an unsurveyed street
    one_round: Share = 0.15
    delayed: Share = 0.06  # feedback comes a slot late; these count among `one_round`
    noisier: Share = 0.1
    unacquired: Share = 0.15  # there is no opening sweep
    teleport: Share = 0.1  # in each rollout, the terminal is moved unannounced


class RecurrentOptions(Settings):
    """The defaults serve every site. `history` and `closed_loop` are for ablations."""

    steps: Count | None = None  # None grows with the survey
    hidden: Annotated[int, Field(ge=8, le=1024)] = 96
    axes: Annotated[int, Field(ge=1, le=128)] = 16
    learning_rate: Positive = 6e-3
    weight_decay: NonNegative = 0.15
    triplet: NonNegative = 0.1  # the weight of the triplet loss
    augmentation: Augmentation = Augmentation()
    history: bool = True
    closed_loop: bool = True


class LstmOptions(Settings):
    hidden: Count = 64
    steps: Count | None = None  # None grows with the survey
    learning_rate: Positive = 8e-3


def listed() -> dict[str, dict[str, Any]]:
    """The default options by tracker, as a Hydra config."""
    kinds = {
        "recurrent": RecurrentOptions,
        "paper": PaperOptions,
        "bfs": ChartOptions,
        "lstm": LstmOptions,
    }
    config = {name: kind().model_dump(exclude={"features", "loss"}) for name, kind in kinds.items()}
    config["paper"]["features"] = Features().model_dump()
    return config
