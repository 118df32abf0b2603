"""The objectives that a formula's fitness may hold."""

MAX_OBJECTIVES = 16
