"""The browser console: static files that use nothing but the REST routes and the sockets."""
