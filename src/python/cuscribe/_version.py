"""The version, in a source tree. A wheel has the number itself in place of this file."""

import re
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "protocol/version.h"
VERSION: str = re.findall(r'VERSION "(.+)"', HEADER.read_text("utf-8"))[0]
