"""Everything but the logs that must outlive the process: SQLite, its migrations and tables, and backups."""
