"""One HTML page about a build. Python gathers plain data, and the page's own scripts lay it out on demand."""
