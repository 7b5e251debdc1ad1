"""Observations: facts' sentences, merged into beliefs that keep their evidence."""
