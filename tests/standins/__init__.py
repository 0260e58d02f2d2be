"""Real servers on loopback that stand in for outside services, and refuse what those services refuse.

Each lives in its own module, so that a test pays only for importing the ones it uses.
"""
