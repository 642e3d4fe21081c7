"""The names of growth's options."""

import attrs

from puretree.splitting.options import Options

DEFAULTS = attrs.fields_dict(Options)
