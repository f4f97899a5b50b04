"""Every setting, with its default and its range. Nothing here imports JAX."""

from math import prod
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**30)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,39}$")]
Fault = Literal["drop", "stall", "disconnect", "clip"]

LIGHT_M_PER_S = 299_792_458.0
TOLERANCE_DB = 1.0
"""A served pair is accurate when it is within this much of the best pair."""
COVERAGE_SNR_DB = 10.0
"""A slot has coverage when its best pair is this far over the noise."""
PLAUSIBLE_DB = 300.0
"""No meter reads beyond ± this, so such a value is an error code."""
CARRIER_HZ = 26e9
"""The paper's carrier, which is assumed wherever none is given."""
TERMINAL_HEIGHT_M = 1.5
"""Above the ground, as for an outdoor terminal in TR 38.901."""
PHASE_BITS = 6
"""The usual resolution of an array's phase shifters."""


class Settings(BaseModel):
    """Frozen, hashable, and checked when built."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Panel(Settings):
    """A uniform array and its DFT codebook. One row makes a linear array."""

    rows: Annotated[int, Field(ge=1, le=64)] = 1
    columns: Annotated[int, Field(ge=1, le=1024)] = 16
    spacing_m: Positive | None = None  # None is half a wavelength
    element: Literal["isotropic", "tr38901"] = "isotropic"
    oversampling: Annotated[int, Field(ge=1, le=8)] = 1

    @property
    def beam_shape(self) -> tuple[int, int]:
        """Beams in elevation and in azimuth. A lone element has one beam."""
        rows, columns = (n * self.oversampling if n > 1 else 1 for n in (self.rows, self.columns))
        return rows, columns


class Radio(Settings):
    """Both ends of a simulated link, and its link budget."""

    tx: Panel = Panel(columns=64)
    rx: Panel = Panel(columns=16)
    bandwidth_hz: NonNegative = 100e6  # 0 is narrowband
    power_dbm: Annotated[float, Field(ge=-100, le=100)] = 30.0
    noise_dbm: Annotated[float, Field(ge=-200, le=0)] = -87.0

    @property
    def pairs(self) -> int:
        return prod((*self.tx.beam_shape, *self.rx.beam_shape))


Box = tuple[float, float, float, Positive, Positive, Positive]
"""A centre (x, y, z) and then a size (x, y, z), in metres."""


class Scene(Settings):
    """What to ray-trace: a city, a site in it, and the routes around the site."""

    name: str = "munich"  # built into Sionna, the path of a Mitsuba XML file, or "urban"
    site_m: tuple[float, float, float] = (8.5, 21.0, 27.0)
    bearing_deg: float = 90.0  # the base station's boresight, anticlockwise from +x
    downtilt_deg: Annotated[float, Field(ge=-90, le=90)] = 0.0
    frequency_hz: Annotated[float, Field(ge=1e9, le=100e9)] = CARRIER_HZ
    radius_m: Annotated[float, Field(ge=5, le=1000)] = 130.0
    height_m: Positive = TERMINAL_HEIGHT_M
    routes: Annotated[int, Field(ge=3, le=100_000)] = 800
    slots: Annotated[int, Field(ge=4, le=100_000)] = 128
    slot_s: Positive = 0.1
    speed_mps: tuple[Positive, Positive] = (5.0, 12.0)
    depth: Annotated[int, Field(ge=1, le=5)] = 3
    rays: Annotated[int, Field(ge=1000, le=10_000_000)] = 1_000_000
    obstacles: tuple[Box, ...] = ()  # of metal; they change the paths, and not the routes
    seed: Seed = 0

    @field_validator("speed_mps")
    @classmethod
    def _in_order(cls, speeds: tuple[float, float]) -> tuple[float, float]:
        if speeds[0] > speeds[1]:
            raise ValueError("should be [slowest, fastest]")
        return speeds


class Geometric(Settings):
    """The geometric channel, which the scene named "urban" has in place of ray tracing."""

    clusters: Annotated[int, Field(ge=2, le=20)] = 5
    decorrelation_m: Positive = 5.0
    segment_m: tuple[Positive, Positive] = (20.0, 45.0)  # with and without line of sight
    overlap: Annotated[float, Field(gt=0, le=1)] = 0.5  # the share of a segment that is a fade
    ageing_s: Positive = 86_400.0  # until a place's parameters have a correlation of 1 / e


class Data(Settings):
    """Which survey to use, and how to split it. Without `path`, the scene is traced."""

    path: str | None = None
    unit: Literal["db", "dbm", "linear"] | None = None
    beam_book: str | None = None
    array: Count | None = None  # which array of a DeepSense scenario that has several
    period_s: Positive | None = None  # track this often: a whole number of the survey's slots
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    test_share: Share = 0.30
    train_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    withheld_share: Share = 0.0
    withheld_square_m: Positive = 20.0
    withheld_from_validation: bool = False

    @field_validator("path")
    @classmethod
    def _is_given(cls, path: str | None) -> str | None:
        if path == "":
            raise ValueError("should be the survey's file or folder")
        return path


class Condition(Settings):
    """What spoils the readings. None means the default in simulation, and nothing if measured."""

    reading_error_db: NonNegative | None = None
    gain_offset_db: NonNegative | None = None
    position_error_m: NonNegative | None = None
    reading_step_db: NonNegative = 0.0
    blockers: Annotated[int, Field(ge=0, le=64)] = 0
    vehicle_height_m: Positive = 1.4  # of the blockers; Table 7.6.4.2-5 of TR 38.901
    rotation_deg: Annotated[float, Field(ge=0, le=180)] = 0.0
    posture_compensation: bool = True
    posture_error_deg: NonNegative = 0.0

    def resolved(self, simulated: bool) -> "Condition":
        """This condition with each None replaced by its default."""
        defaults = {"reading_error_db": 0.5, "gain_offset_db": 3.0, "position_error_m": 2.0}
        unset = {key: v * simulated for key, v in defaults.items() if getattr(self, key) is None}
        return self.model_copy(update=unset)


class Features(Settings):
    """The chart sees `window` slots (tₑ), which end `delay` slots (t_d) before the last one."""

    angles: Literal["both", "azimuth", "elevation"] = "both"
    time: bool = True
    window: Annotated[int, Field(ge=1, le=64)] = 1
    delay: Annotated[int, Field(ge=0, le=64)] = 0


class Scoring(Settings):
    """The rules of the closed loop, and the effort spent on tuning."""

    target_accuracy: Annotated[float, Field(gt=0, le=1)] = 0.98
    max_rounds: Literal[1, 2] = 2
    feedback_delay: Annotated[int, Field(ge=0, le=16)] = 0
    tuning_trials: Annotated[int, Field(ge=1, le=1000)] | None = None  # the most, for each knob
    all_in: bool = True  # also score uncut routes
    in_service: bool = True  # also score with the site state carried from route to route
    probe_share: Annotated[float, Field(gt=0, le=1)] = 1 / 2800  # one symbol in 25 ms
    seed: Seed = 0

    @property
    def rules(self) -> dict[str, float]:
        """The link's rules, as the step is told them. Late feedback leaves no second round."""
        rounds = 1 if self.feedback_delay else self.max_rounds
        return {"max_rounds": rounds, "feedback_delay": self.feedback_delay}


class Study(Settings):
    """An experiment that ends in a figure of its own, in place of the usual report."""

    name: Literal["errors", "timeliness", "change", "field", "cold_start"] | None = None
    codebooks: Annotated[  # timeliness: the numbers of transmit beams
        tuple[Annotated[int, Field(ge=2, le=1024)], ...], Field(min_length=1)
    ] = (32, 64, 128, 256)
    routes: Count = 8  # field: how many are played


class Source(Settings):
    """Where a survey comes from: `data.path` if it is given, and otherwise the scene."""

    data: Data = Data()
    scene: Scene = Scene()
    geometric: Geometric = Geometric()
    radio: Radio = Radio()


class Job(Source, Scoring):
    """Everything that `ccjax.train` does."""

    condition: Condition = Condition()
    tracker: Name = "recurrent"
    rivals: tuple[Name, ...] = ()
    trackers: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    study: Study = Study()
    report: bool = True

    @property
    def scoring(self) -> Scoring:
        return Scoring(**{name: getattr(self, name) for name in Scoring.model_fields})

    @property
    def tracker_names(self) -> tuple[str, ...]:
        """The job's own tracker, and then its rivals."""
        return tuple(dict.fromkeys((self.tracker, *self.rivals)))


class Tracking(Settings):
    """Without `slots` it runs until Ctrl-C. `learnt` keeps what is learnt in service."""

    bundle: str = Field(description="the bundle's folder")
    rig: str = Field(description="the rig's YAML file")
    log: str | None = None  # by default, named after the time
    learnt: str | None = None
    slots: Count | None = None
    period_s: NonNegative | None = None  # by default, the one that the bundle was trained at
    route: int = 0  # what the rig's trigger is told
    native: bool = True  # or else on ONNX Runtime, which needs no compiler
