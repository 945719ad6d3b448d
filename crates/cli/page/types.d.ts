// The answers as the page gets them. The Rust types in crates/api/src/explain say what each field means.

export type Type = { cluster?: string; group?: string; resource: string };
export type ObjectRef = Type & { namespace?: string; name: string };
export type Primary = ObjectRef & { operator: string };
export type Writer = { operator: string; primary: ObjectRef | null };
export type Fight = { object: ObjectRef; between: Writer[] };
export type Trouble = { reason: string; message: string };
export type Pause = { object?: ObjectRef; by: string; reason?: string; since: string | null };
export type Action = "Changed" | "Created" | "Updated" | "Deleted";
export type Outcome = "Succeeded" | "Conflicted" | "Failed";

export type Cause =
  | { kind: "New" | "Hidden" | "Timer" | "Retry" | "Lapsed" | "Revision" }
  | { kind: "Changed"; object: ObjectRef; action: Action; writer?: Writer; managers?: string[] }
  | { kind: "TypeChanged"; type: Type }
  | { kind: "Triggered"; by: string; reason?: string };

export type State =
  | { kind: "Idle" | "Running" | "Released" }
  | { kind: "Due"; cause: Cause }
  | { kind: "Scheduled"; at: string; cause: Cause }
  | { kind: "Paused"; cause: Cause | null }
  | { kind: "Blocked"; message: string | null };

export type Query =
  | { kind: "Get" | "Referrers" | "Served" | "Everything" }
  | { kind: "List"; selector: string }
  | { kind: "Indexed"; path: string; value: string };

export type Run = {
  cause: Cause;
  outcome: Outcome;
  passed?: boolean;
  error?: string;
  startedAt: string;
  endedAt: string;
  writes: { object: ObjectRef; action: Action }[];
  traceId?: string;
};

export type Input = Type & { version: string; state: string; message?: string };

export type Operator = {
  name: string;
  primaryType: Type | null;
  ready: boolean;
  replicas: number;
  declaration: { reason: string; message: string; inputs: Input[] } | null;
  primaries: number;
  running: number;
  backlog: number;
  failing: number;
  failures: { object: ObjectRef; count: number; state: State; error: string | null }[];
  troubles: (Trouble & { primaries: number; first: ObjectRef | null })[];
  pauses?: Pause[];
};

export type Status = { now: string; operators: Operator[]; fights: Fight[]; partial: boolean };

export type Listed = {
  primary: Primary;
  state: State;
  failures: number;
  lastRun?: { outcome: Outcome; endedAt: string };
};

export type Primaries = { now: string; total: number; offset: number; primaries: Listed[]; partial: boolean };

export type Explanation = {
  primary: Primary;
  state: State;
  replicas: number;
  failures: number;
  troubles: Trouble[];
  pauses?: Pause[];
  heldBy?: string[];
  lastRun: Run | null;
  fights: Fight[];
  partial: boolean;
};

export type Why = { now: string; explanations: Explanation[] };
export type Entry = Run & { id: string; change?: string; primary: Primary; wokenBy?: { id: string; primary: Primary } };
export type History = {
  now: string;
  entries: Entry[];
  cascade?: Entry[];
  recording: boolean;
  truncated: boolean;
  partial: boolean;
};
export type Edge = { from: Primary; to: ObjectRef; query: Query | null; wrote: Action | null; absent: boolean };

// These are the page's own, from crates/cli/src/ui.

export type Box = { objects: ObjectRef[]; absent: boolean; isPrimary: boolean; x: number; y: number };
export type Arrow = { from: number; to: number; isWrite: boolean; points: [number, number][] };

export type Drawing = {
  graph: { root: ObjectRef; edges: Edge[]; truncated: boolean; partial: boolean };
  size: [number, number];
  boxSize: [number, number];
  boxes: Box[];
  arrows: Arrow[];
  undrawn: number;
};

export type Cluster = { server: string; types: Record<string, [singular: string, plural: string]> };

export type Answers = {
  cluster: Cluster;
  find: ObjectRef;
  status: Status;
  primaries: Primaries;
  why: Why;
  graph: Drawing;
  history: History;
};

export type Content = Node | string | false | null | undefined | Content[];
export type View = { title: string; content: Content };
