//! A Markdown table with a row for each benchmark, and the geometric means of its ratios.

use std::fmt;

pub struct Table {
    title: String,
    /// The heading of the rows' names.
    subject: &'static str,
    columns: &'static [Column],
    rows: Vec<(String, Vec<Cell>)>,
}

pub enum Column {
    Plain(&'static str),
    /// `chart` is its title in the chart, if it is drawn.
    Ratio {
        heading: &'static str,
        chart: Option<&'static str>,
    },
}

pub enum Cell {
    Text(String),
    Ratio(f64),
}

/// One column of ratios, with their mean last.
pub struct Series {
    pub title: &'static str,
    pub values: Vec<(String, f64)>,
}

impl Table {
    pub fn new(title: impl Into<String>, columns: &'static [Column]) -> Self {
        Self { title: title.into(), subject: "Kernel", columns, rows: Vec::new() }
    }

    pub fn of(self, subject: &'static str) -> Self {
        Self { subject, ..self }
    }

    pub fn add(&mut self, name: &str, cells: Vec<Cell>) {
        self.rows.push((name.to_owned(), cells));
    }

    pub fn into_series(self) -> Vec<Series> {
        let series = |(index, column): (usize, &Column)| {
            let Column::Ratio { chart: Some(title), .. } = column else { return None };
            let mut values = self.ratios(index);
            values.push(("geometric mean".to_owned(), geometric_mean(&values)));
            Some(Series { title, values })
        };
        self.columns.iter().enumerate().filter_map(series).collect()
    }

    fn ratios(&self, column: usize) -> Vec<(String, f64)> {
        let ratio = |(name, cells): &(String, Vec<Cell>)| match cells[column] {
            Cell::Ratio(value) => Some((name.clone(), value)),
            Cell::Text(_) => None,
        };
        self.rows.iter().filter_map(ratio).collect()
    }
}

fn geometric_mean(values: &[(String, f64)]) -> f64 {
    (values.iter().map(|(_, value)| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = vec![vec![self.subject.to_owned()]];
        let mut means = vec!["geometric mean".to_owned()];
        for (index, column) in self.columns.iter().enumerate() {
            let (heading, mean) = match column {
                Column::Plain(heading) => (heading, String::new()),
                Column::Ratio { heading, .. } => {
                    (heading, format!("{:.2}", geometric_mean(&self.ratios(index))))
                }
            };
            lines[0].push((*heading).to_owned());
            means.push(mean);
        }
        for (name, cells) in &self.rows {
            let cells = cells.iter().map(|cell| match cell {
                Cell::Text(text) => text.clone(),
                Cell::Ratio(value) => format!("{value:.2}"),
            });
            lines.push([name.clone()].into_iter().chain(cells).collect());
        }
        lines.extend(Some(means).filter(|means| means[1..].iter().any(|mean| !mean.is_empty())));
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        };
        writeln!(f, "{}\n", self.title)?;
        for (number, line) in lines.iter().enumerate() {
            write!(f, "| {:1$} |", line[0], width(0))?;
            (1..line.len())
                .try_for_each(|column| write!(f, " {:>1$} |", line[column], width(column)))?;
            if number == 0 {
                write!(f, "\n|{:-<1$}|", "", width(0) + 2)?;
                (1..line.len())
                    .try_for_each(|column| write!(f, "{:-<1$}:|", "", width(column) + 1))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
