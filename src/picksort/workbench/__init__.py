"""What a user does in the workbench: the other workflows, joined to a project that remembers everything.

Opening loads neither torch nor matplotlib. Each step imports what it needs when it is first used.
"""
