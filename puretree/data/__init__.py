"""Tables as users have them, read and encoded into frozen data sets."""
