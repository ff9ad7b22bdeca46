import subprocess
import sys

import pytest

CHECK = """
assert {"kerbline/UavOffloading-v0", "kerbline/ParkedOffloading-v0"} <= set(gymnasium.registry)
assert "jax" not in sys.modules
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import gymnasium, kerbline",
        "import kerbline; assert 'numpy' not in sys.modules; import gymnasium",
        "import kerbline, importlib.util as u; u.find_spec('gymnasium'); import gymnasium.spaces",
    ],
)
def test_importing_kerbline_registers_both_in_any_order(imports):
    subprocess.run(
        [sys.executable, "-W", "error", "-c", f"import sys; {imports}{CHECK}"], check=True
    )
