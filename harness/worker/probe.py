"""Run once as a script in an environment's interpreter, to describe it. Scenarios never share this process."""

import json
import platform
import sys
import sysconfig
from importlib.util import find_spec

if __name__ == "__main__":
    facts = {
        "executable": sys.executable,
        "version": platform.python_version(),
        "path": sys.path,
        "extension_suffix": sysconfig.get_config_var("EXT_SUFFIX"),
        "has_cffi": find_spec("_cffi_backend") is not None,
    }
    print("\n" + json.dumps(facts))
