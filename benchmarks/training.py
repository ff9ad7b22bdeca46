"""Wall time and peak memory of one run, from the command to its report, cold and warm.

python benchmarks/training.py ARGUMENT...    those of `kerbline run`, such as: tour --trace PATH
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import measuring

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for state in ("cold", "warm"):
            print(f"{state}: {measuring.run(*sys.argv[1:], folder=Path(folder))}")
