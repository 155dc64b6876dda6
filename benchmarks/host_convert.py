"""Does what Model Explorer's server does for one model: an adapter's `convert`, then the serialisation."""

import json
import sys
from importlib import import_module

from model_explorer import Adapter
from model_explorer.utils import convert_adapter_response

package, model = sys.argv[1:]
import_module(f"{package}.main")
(adapter,) = (found for found in Adapter.__subclasses__() if found.__module__ == f"{package}.main")
print(len(json.dumps(convert_adapter_response(adapter().convert(model, {"const_element_count_limit": 16})))))
