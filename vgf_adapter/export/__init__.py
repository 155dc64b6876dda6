"""What is made for people and for CI: graph JSON, pages, pictures and reports."""
