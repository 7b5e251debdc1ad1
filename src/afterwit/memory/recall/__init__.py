"""Searches a bank's facts, and calls no LLM. `pipeline.recall` takes a `query` through four steps to a `result`.

1. `parse` reads its time arguments in the bank's zone, and encodes its words.
2. `search` runs the four `arms` over the facts that it may see, and fuses their finds into `candidates`.
3. `rank` scores those and puts them in order, with `rewording` for those in other words.
   On a high budget, `rerank` takes a second look.
4. `fill` loads the best that fit the budget. `beliefs.current` puts observations among them.

`relevant_facts` takes the same steps for guidance, the gate and review.
"""
