"""Routes, load and what-ifs: on the server's ``current`` plans, and on ``posted`` ones."""
