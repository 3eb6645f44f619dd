"""These tests export gigabytes of models the first time, so they run outside CI."""

import sys
from pathlib import Path

# The zoo is part of the checkout, not of any installed package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
