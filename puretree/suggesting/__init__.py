"""Finding derived columns that help: ``candidates`` proposes them, and ``search`` judges them."""
