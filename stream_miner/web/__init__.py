"""The map: one page, which a server feeds as things happen or a report holds whole.

Events and points go onto a `Board`, which turns them into the messages that `static/main.js` takes.
"""
