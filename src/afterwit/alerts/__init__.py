"""Tells the owner at once when things get worse, and again when that ends.

1. `watch` is the job that looks, soon after reviews and once an hour.
2. `returned`, `new_fault`, `rate`, `silent` and `unchecked` each find one kind of trouble, and say when it is over.
   They read a bounded number of the latest rows, and keep nothing between looks but their alerts.
3. `storage` keeps the alerts, `texts` words them, and `messages` sends them to the webhooks.
"""
