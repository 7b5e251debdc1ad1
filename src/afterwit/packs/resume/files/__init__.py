"""A resume's file as Markdown to read, and for a DOCX, the way back into it."""
