"""Turns findings into lessons, in these steps:

1. `clusters` puts like findings together, and `grouping` merges the clusters that ask the same in other words.
2. `cluster_questions` asks the owner about each cluster, in the words of `cluster_wording`.
3. `proposer` has an LLM propose a better lesson, from `excerpts` of the runs.
4. `replay` tries a lesson on recorded runs, which `app_player` answers again. `replay_jobs` does so unasked.
5. `lifecycle` approves, edits and retires a lesson, `effects` measures it, and `dossier` shows all of this.
   `standing` says why an approved one is not given to the app.
"""
