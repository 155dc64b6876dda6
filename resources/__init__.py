"""Generated fact tables. `bin/generate_tables.py` writes them."""
