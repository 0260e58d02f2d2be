"""Keeps it: tables, migrations, transactions and files."""
