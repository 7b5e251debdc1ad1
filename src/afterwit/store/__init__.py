"""Schema, migrations, jobs and provenance: the only package that knows SQLite from PostgreSQL."""
