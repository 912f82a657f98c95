//! OpenMP directives and clauses: one table, and its parser.
