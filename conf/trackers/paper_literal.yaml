# The paper's tracker with the paper's own recovery, which is a sweep of every pair.
paper_literal:
  _target_: ccjax.trackers.paper.fit
  recovery: full
