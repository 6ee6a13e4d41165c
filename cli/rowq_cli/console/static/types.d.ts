// What the calls in ../calls return. Times are in milliseconds since the epoch.

interface Answers {
  Service: { endpoint: string; connection_options: string; scope: Record<string, string[]> };
  Names: string[];
  Queues: { queues: Queue[]; token: string | null };
  Count: Queue;
  Details: Details;
  Configure: { consequences: string[] };
  Peek: { messages: ListedMessage[]; token: string | null };
  Causes: { causes: Record<string, number>; token: string | null };
  Message: Followed;
  Locate: { queue: string | null; denied: number };
  Send: { id: string; replaced: string | null };
  Tasks: Task[];
  Task: Task;
  StartTask: Task;
  Groups: Group[];
  CronJobs: CronJob[];
  Topics: { name: string; queues: string[] }[];
  Subscriptions: Subscription[];
  SignIn: { session: string };
  Cancel: null;
  CreateCronJob: null;
  CreateQueue: null;
  CreateTopic: null;
  DeleteCronJob: null;
  DeleteQueue: null;
  DeleteTopic: null;
  DeleteWebhook: null;
  LimitGroup: null;
  Pause: null;
  PauseCronJob: null;
  PauseGroup: null;
  Publish: null;
  Purge: null;
  Resume: null;
  StopTask: null;
  Subscribe: null;
  Unsubscribe: null;
}

interface Counts {
  available: number;
  in_flight: number;
  delayed: number;
  oldest_age_seconds: number;
  paused: boolean;
  held_back_by: string[];
}

interface Queue extends Counts {
  name: string;
  /** If this is set, the queue could not be counted, and has only a name. */
  error?: string;
  dead_letter_queue: string | null;
  retention_seconds: number;
  is_limited: boolean;
  webhook: Webhook | null;
}

interface Webhook {
  origin: string;
  timeout_seconds: number;
  max_concurrency: number;
  header_names: string[];
  succeeded_ms: number | null;
  failed_ms: number | null;
  error: string | null;
  failures: number;
  paused_until_ms: number | null;
}

interface Details {
  allowed: string[];
  sources: string[];
  settings: Record<string, string>;
  sections: {
    title: string;
    fields: { name: string; label: string; hint: string; if_empty: string }[];
  }[];
  url: string;
  arn: string;
  created_ms: number;
  tags: Record<string, string>;
}

/** The properties of each tab of a queue's page. */
interface QueueProps {
  queue: Queue;
  details: Details;
}

interface ListedMessage {
  id: string;
  preview: string;
  state: "AVAILABLE" | "IN_FLIGHT" | "DELAYED" | "BACKING_OFF" | "ARCHIVED";
  /** How an archived message left the queue. */
  outcome: string | null;
  receive_count: number;
  date_of: "sent" | "dead-lettered";
  date_ms: number;
  due_ms: number;
  source: string | null;
  group_id: string | null;
  cause: string;
}

interface Message extends ListedMessage {
  body: string;
  deduplication_id: string | null;
  payload_bytes: number | null;
  attributes: { name: string; type: string; value: string; bytes: number }[];
}

interface HistoryEvent {
  type: string;
  at_ms: number;
  queue: string | null;
  /** The message that a redrive or a replay copied. */
  copy_of: string | null;
  failure: { receive_count: number; type: string; error: string } | null;
}

interface Followed {
  queue: string;
  id: string;
  message: Message | null;
  events: HistoryEvent[];
  incomplete_reason: string | null;
}

interface Search {
  search: string;
  cause?: string | null;
  since_ms?: number;
  until_ms?: number;
}

type TaskKind = "REDRIVE" | "MOVE" | "CANCEL" | "REPLAY";

interface Task {
  queue: string;
  started_ms: number;
  handle: string | null;
  kind: TaskKind;
  status: "RUNNING" | "COMPLETED" | "CANCELLING" | "CANCELLED" | "FAILED";
  done: boolean;
  count: number;
  destination: string | null;
  failure: string | null;
  only_left_messages: boolean;
  left_strays: boolean;
}

interface Group extends Counts {
  id: string;
  rate_limit: string;
  max_in_flight: number | null;
}

interface CronJob {
  name: string;
  expression: string;
  time_zone: string;
  preview: string;
  paused: boolean;
  next_ms: number[];
  error: string | null;
}

interface Subscription {
  queue: string;
  filter: string | null;
  filter_on_body: boolean;
  raw: boolean;
  /** Null if the queue is gone, or the caller has no rights on it. */
  counted: Queue | null;
}
