import os
import subprocess
import sys

COMPILE = """
from ccjax.base.caches import use_compilation_cache
use_compilation_cache()
import jax
jax.jit(lambda x: x + 1)(1.0)
"""


def test_a_kill_between_jaxs_two_writes_does_not_stop_later_ones(tmp_path):
    (tmp_path / "jax").mkdir()
    (tmp_path / "jax" / "killed-cache").write_bytes(b"half a program")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    environment |= {"CCJAX_CACHE": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", COMPILE], env=environment, check=True
    )
    cached = [path.name for path in (tmp_path / "jax").glob("*-cache")]
    assert cached and "killed-cache" not in cached
