"""Loads a help centre as it is. Files are read where the caller is, so only their text reaches a shared server.

1. `folders` finds the files that paths, folders and globs name.
2. `names` matches each to the document that it was before, by the bank's `origins`, or gives it an id.
3. `pages` reads those that have changed, with `web_pages`, `sheets` and `page_dates`.
4. `pipeline` sends them to the bank in batches, and says what is gone.

`uploads` names files that come with no path. To find a document's file again, call `origins.file_of`.
"""
