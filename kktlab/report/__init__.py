"""Ways to show a certificate. They read its data and judge nothing.

`view` decides what a reader sees, once; `text`, `terminal`, `markdown` and `html` only lay that
out. `data` is for programs.
"""
