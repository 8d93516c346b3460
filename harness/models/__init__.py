"""What the host knows of a model: its graph, its inputs, and whether its outputs are right.

Nothing here touches a device. `harness.subjects` runs the models.
"""
