use serde_json::{Value, json};

use super::{
    folding::{MAX_ALIKE, MAX_BOXES, MAX_TYPES},
    *,
};

fn object(text: &str) -> Value {
    let (resource, name) = text.split_once('/').unwrap();
    json!({"resource": resource, "name": name})
}

/// Each line is `PRIMARY read OBJECT` or `PRIMARY wrote OBJECT`.
fn drawing(root: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Drawing {
    let edges = lines.into_iter().map(|line| {
        let words: Vec<_> = line.as_ref().split(' ').collect();
        let mut from = object(words[0]);
        from["operator"] = "o".into();
        let wrote = (words[1] == "wrote").then_some("Updated");
        json!({"from": from, "to": object(words[2]), "wrote": wrote, "absent": false})
    });
    let edges: Vec<_> = edges.collect();
    let graph = json!({"root": object(root), "edges": edges, "truncated": false, "partial": false});
    let drawing = draw(serde_json::from_value(graph).unwrap());
    assert_is_legible(&drawing);
    drawing
}

/// Boxes lie within the drawing and apart, and no arrow passes through one.
fn assert_is_legible(
    Drawing {
        boxes,
        arrows,
        size,
        ..
    }: &Drawing,
) {
    let [width, height] = BOX_SIZE;
    for (place, a) in boxes.iter().enumerate() {
        assert!(a.x >= width / 2.0 && a.x + width / 2.0 <= size[0], "{a:?}");
        assert!(
            a.y >= height / 2.0 && a.y + height / 2.0 <= size[1],
            "{a:?}"
        );
        for b in &boxes[..place] {
            assert!((a.x - b.x).abs() >= width || (a.y - b.y).abs() >= height);
        }
        for [[x0, y0], [x1, y1]] in arrows.iter().flat_map(|it| it.points.array_windows()) {
            let crosses = x0.min(*x1) < a.x && a.x < x0.max(*x1);
            assert!(
                !crosses || (y0.midpoint(*y1) - a.y).abs() > height / 2.0,
                "{a:?}"
            );
        }
    }
}

fn sizes(drawing: &Drawing) -> Vec<usize> {
    drawing.boxes.iter().map(|it| it.objects.len()).collect()
}

#[test]
fn changes_flow_from_left_to_right() {
    let drawing = drawing("t/a", ["t/a read s/in", "t/a wrote c/out", "t/b read t/a"]);
    let x = |name| {
        drawing
            .boxes
            .iter()
            .find(|it| it.objects[0].name == name)
            .unwrap()
            .x
    };
    assert!(x("in") < x("a") && x("a") < x("out") && x("a") < x("b"));
    assert_eq!(drawing.arrows.iter().filter(|it| it.is_write).count(), 1);
}

#[test]
fn many_readers_share_a_box() {
    let readers = |count| drawing("s/db", (0..count).map(|n| format!("t/{n} read s/db")));
    assert_eq!(sizes(&readers(0)), [1]);
    assert_eq!(sizes(&readers(MAX_ALIKE)), [1; MAX_ALIKE + 1]);
    assert_eq!(sizes(&readers(500)), [1, 500]);
}

#[test]
fn many_types_share_the_last_box() {
    let drawing = drawing("t/a", (0..40).map(|n| format!("t/a wrote k{n}/x")));
    assert_eq!(drawing.boxes.len(), 1 + MAX_TYPES);
    assert_eq!(
        (sizes(&drawing).iter().sum::<usize>(), drawing.undrawn),
        (41, 0)
    );
}

#[test]
fn a_long_chain_is_cut_at_its_far_end() {
    let drawing = drawing("t/0", (0..500).map(|n| format!("t/{n} wrote t/{}", n + 1)));
    assert_eq!(
        (drawing.boxes.len(), drawing.undrawn),
        (MAX_BOXES, 501 - MAX_BOXES)
    );
}

#[test]
fn any_tangle_is_legible_and_always_drawn_alike() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (objects, count) = (random.usize(2..40), random.usize(1..60));
        let line = |_| {
            let verb = if random.bool() { "read" } else { "wrote" };
            let [a, b] = [(); 2].map(|()| random.usize(..objects));
            format!("k{}/{a} {verb} k{}/{b}", a % 5, b % 5)
        };
        let lines: Vec<_> = (0..count).map(line).collect();
        let [first, second] = [(); 2].map(|()| json!(drawing("k0/0", &lines)));
        assert_eq!(first, second, "seed {seed}");
    }
}
