//! Writes a loop body in C that has no undefined behaviour. `prelude.h` declares the names it uses.

use fastrand::Rng;

const ELEMENTS: [&str; 5] = ["unsigned", "unsigned", "unsigned char", "short", "unsigned long"];

struct Writer {
    random: Rng,
    /// The counters of the enclosing loops, which stay below 500.
    counters: Vec<String>,
    /// The private arrays in scope, and their lengths.
    arrays: Vec<(String, u32)>,
    names: u32,
}

pub fn generate(seed: u64) -> String {
    let random = Rng::with_seed(seed);
    let mut writer = Writer { random, counters: Vec::new(), arrays: Vec::new(), names: 0 };
    let (array, statements) = (writer.array(), writer.block(3));
    let (uses_array, last) = (!seed.is_multiple_of(3), writer.element());
    let result = if uses_array { last } else { "0".into() };
    format!("unsigned a = in[i], b = i;\n{array}{statements}columns[i] += a ^ 3 * b ^ {result};")
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn name(&mut self, prefix: char) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn block(&mut self, depth: u32) -> String {
        let outer = self.arrays.len();
        let statements: String =
            (0..self.random.u32(1..4)).map(|_| self.statement(depth) + "\n").collect();
        self.arrays.truncate(outer);
        format!("{{\n{statements}}}\n")
    }

    fn statement(&mut self, depth: u32) -> String {
        let (value, operator) = (self.value(2), self.pick(&["=", "+=", "^="]));
        match self.random.u32(..if depth == 0 { 20 } else { 36 }) {
            0..5 => format!("{} {operator} {value};", self.pick(&["a", "b"])),
            5..9 => format!("{} {operator} {value};", self.element()),
            9 => format!("rows[4 * i + {} % 4] {operator} {value};", self.small()),
            10 => format!("columns[{} % 4 * n + i] {operator} {value};", self.small()),
            11 | 12 => format!("sum += {value};"),
            13 => format!("best = MAX(best, {value});"),
            14 | 15 => {
                let ((array, length), index) = (self.pick_array(), self.affine());
                format!("if ((unsigned){index} < {length}) {array}[{index}] {operator} {value};")
            }
            16 => {
                let ((array, length), k) = (self.pick_array(), self.name('k'));
                let test = format!("(unsigned)({k} - {length} * i) < {length}");
                let update = format!("{array}[{k} - {length}L * i] = in[{k}]");
                format!("for (long {k} = 0; {k} < 4 * n; {k}++) if ({test}) {update};")
            }
            17 if self.random.bool() => format!("stir((void *)&{}, {value});", self.element()),
            17..20 if self.counters.is_empty() => self.array(),
            17..20 => format!("if ({}) {};", self.test(), self.pick(&["break", "continue"])),
            20..23 => format!("if ({}) {}", self.test(), self.block(depth - 1)),
            23..26 => {
                let (test, then) = (self.test(), self.block(depth - 1));
                format!("if ({test}) {then} else {}", self.block(depth - 1))
            }
            26 => {
                let (one, other) = (self.block(depth - 1), self.block(depth - 1));
                format!("switch ({value} % 5) {{ case 0: {one} case 2: case 3: {other} }}")
            }
            _ => self.inner_loop(depth),
        }
    }

    fn inner_loop(&mut self, depth: u32) -> String {
        let (k, first) = (self.name('k'), self.pick(&["0", "0", "1", "i % 3"]));
        let end = self.pick(&["w", "w", "n % 7", "3", "in[i] % 6", "i / 8", "MIN(i, w)"]);
        self.counters.push(k.clone());
        let body = self.block(depth - 1);
        self.counters.pop();
        format!("for (int {k} = {first}; {k} < {end}; {k}++) {body}")
    }

    /// Declares a private array, and gives each element a value.
    fn array(&mut self) -> String {
        let (name, element) = (self.name('t'), self.pick(&ELEMENTS));
        let length = [1, 2, 4, 4, 7, 16, 40][self.random.usize(..7)];
        let start = match self.random.u32(..4) {
            0 => format!("memcpy({name}, in + {}, sizeof {name});", self.index()),
            1 => format!("for (int j = 0; j < {length}; j++) {name}[j] = in[i + j] + j;"),
            _ => format!("memset({name}, {}, sizeof {name});", self.pick(&["0", "0", "w", "i"])),
        };
        self.arrays.push((name.clone(), length));
        format!("{element} {name}[{length}]; {start}\n")
    }

    fn pick_array(&mut self) -> (String, u32) {
        self.arrays[self.random.usize(..self.arrays.len())].clone()
    }

    fn element(&mut self) -> String {
        let (array, length) = self.pick_array();
        format!("{array}[{} % {length}]", self.small())
    }

    fn counter(&mut self) -> String {
        self.random.choice(&self.counters).cloned().unwrap_or_else(|| "w".into())
    }

    /// Not negative, and often the same in all iterations.
    fn small(&mut self) -> String {
        match self.random.u32(..5) {
            0 => self.pick(&["a", "b", "i", "n", "0"]).into(),
            _ => self.counter(),
        }
    }

    fn affine(&mut self) -> String {
        let factor = self.pick(&["1", "1", "1", "1", "0", "-1", "2", "4", "-4", "w", "1L"]);
        let (scale, counter) = (self.pick(&["0", "1", "1", "-1", "n"]), self.counter());
        format!("({factor} * i + {scale} * {counter} + {})", self.random.i32(-9..9))
    }

    /// Within the reach of `in`.
    fn index(&mut self) -> String {
        let (affine, divisor) = (self.affine(), self.pick(&["w", "n", "16", "32", "5"]));
        match self.random.u32(..14) {
            0 => format!("{affine} / {divisor}"),
            1 => format!("{affine} % {divisor}"),
            2 => format!("MAX(0, MIN({affine}, n - 1))"),
            3 => format!("({affine} < 0 ? {affine} + n : {affine})"),
            4 => format!("({}){affine}", self.pick(&["signed char", "unsigned char"])),
            5 => format!("({affine} {})", self.pick(&["& 31", "& ~15", ">> 4", ">> 1"])),
            6 => format!("(int)(in[i] % 64) + {}", self.counter()),
            7 => format!("(int)({} % 512)", self.pick(&["a", "b"])),
            _ => affine,
        }
    }

    fn test(&mut self) -> String {
        let relation = self.pick(&["<", "<", ">=", "==", "!="]);
        match self.random.u32(..4) {
            0 => format!("{} {relation} {}", self.affine(), self.pick(&["0", "w", "n - 3"])),
            1 => format!("{} % 3 {relation} 1", self.small()),
            _ => format!("{} % 4 {relation} 2", self.value(1)),
        }
    }

    /// Has the type `unsigned`.
    fn value(&mut self, depth: u32) -> String {
        let text = match self.random.u32(..if depth == 0 { 9 } else { 17 }) {
            0..2 => self.pick(&["a", "b"]).into(),
            2..6 => format!("in[{}]", self.index()),
            6 => self.index(),
            7..9 => self.element(),
            9 => format!("{} / ({} | 1)", self.value(depth - 1), self.value(0)),
            10 => format!("MIN({}, {})", self.value(depth - 1), self.value(0)),
            11 => format!("{} % 3 ? {} : {}", self.small(), self.value(depth - 1), self.value(0)),
            12 => format!("(float)({} % 999) * 0.25f", self.value(depth - 1)),
            _ => {
                let operator = self.pick(&["+", "-", "*", "^"]);
                format!("{} {operator} {}", self.value(depth - 1), self.value(depth - 1))
            }
        };
        format!("(unsigned)({text})")
    }
}
