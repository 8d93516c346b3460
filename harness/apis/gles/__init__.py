"""OpenGL ES 3.1 compute."""
