"""The simulated sites that `adaptive` is pretrained and tuned on.

None is in Florence, and no route comes within 260 m of the Munich or the Etoile preset. Each is a
mast on open ground, drawn at random among places with both streets and walls around them.
"""

from ccjax.settings import Scene

WALKING, SLOW, USUAL, FAST = (1.0, 3.0), (2.5, 7.0), (5.0, 12.0), (8.0, 18.0)  # m/s


def _site(
    name: str,
    site_m: tuple[float, float, float],
    radius_m: float,
    speed_mps: tuple[float, float],
    routes: int = 192,
) -> Scene:
    return Scene(name=name, site_m=site_m, radius_m=radius_m, speed_mps=speed_mps, routes=routes)


TRAINING = (
    _site("munich", (-447, -455, 15), 80, USUAL),
    _site("munich", (254, 296, 5), 80, SLOW),
    _site("munich", (-441, 305, 6), 130, USUAL),
    _site("munich", (424, 376, 32), 60, USUAL),
    _site("munich", (259, -320, 22), 80, USUAL),
    _site("munich", (476, -55, 10), 100, FAST),
    _site("munich", (-412, -269, 15), 80, WALKING),
    _site("munich", (444, 205, 32), 60, SLOW),
    _site("munich", (-268, 280, 28), 60, USUAL),
    _site("etoile", (207, 237, 28), 80, USUAL),
    _site("etoile", (-301, -160, 22), 50, SLOW),
    _site("etoile", (346, 83, 32), 60, FAST),
    _site("san_francisco", (546, 222, 69), 60, USUAL),
    _site("san_francisco", (124, 366, 32), 100, USUAL),
    _site("san_francisco", (-395, -141, 83), 80, SLOW),
    _site("san_francisco", (291, 75, 62), 130, USUAL),
)
TUNING = (
    _site("munich", (-360, 87, 22), 80, USUAL, routes=320),
    _site("munich", (-662, -10, 5), 80, USUAL, routes=320),
    _site("etoile", (-233, 200, 22), 80, USUAL, routes=320),
    _site("san_francisco", (-367, 265, 49), 80, USUAL, routes=320),
)
"""Training never sees these. The knobs of `adaptive` and of its rivals are chosen on them."""
