"""The web pages. They call the public API, with the permissions of whoever has signed in."""
