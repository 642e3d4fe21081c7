"""Models as plain data and as JSON files."""

from puretree.storage.files import load, save
from puretree.storage.plain import FormatError
from puretree.storage.reading import from_data
from puretree.storage.writing import to_data

__all__ = ["FormatError", "from_data", "load", "save", "to_data"]
