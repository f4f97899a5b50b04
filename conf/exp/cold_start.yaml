# @package _global_
# No survey: serve every route in order from an empty table, and draw how the tracker learns.
study: {name: cold_start}
tracker: adaptive
