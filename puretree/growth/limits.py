"""Moved to ``splitting``."""

from puretree.splitting.limits import Limits as Limits
from puretree.splitting.limits import MaxFeatures as MaxFeatures
from puretree.splitting.limits import limits as limits
