// Generated from the OpenAPI documents by `make typescript-types`. Do not edit.

export interface paths {
  "/api/keys/self": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: never;
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["Key"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/items": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: {
          tz?: string;
          since?: string;
          until?: string;
          status?: components["schemas"]["ReviewStatus"];
          resolution?: components["schemas"]["Resolution"];
          kind?: "approval" | "question";
          user_id?: string;
          agent?: string;
          graph_id?: string;
          graph_exec_id?: string;
          node_id?: string;
          grant_id?: string;
          policy?: string;
          decided_by?: string;
          vote?: "approved" | "rejected";
          voter?: string;
          outcome?: "dispatched" | "succeeded" | "failed" | "cancelled" | "unknown" | "none";
          decided?: boolean;
          lapsed?: boolean;
          waited?: boolean;
          edited?: boolean;
          has_policy?: boolean;
          has_agent?: boolean;
          q?: string;
          limit?: number;
          cursor?: string;
        };
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["ReviewPage"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/items/{node_exec_id}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: never;
        header?: never;
        path: {
          node_exec_id: string;
        };
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["Review"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/status/{node_exec_id}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: {
          wait?: number;
        };
        header?: never;
        path: {
          node_exec_id: string;
        };
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["ReviewState"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/tools": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: {
          format?: "openai" | "openai-responses" | "anthropic";
          strict?: boolean | "auto";
          only?: string;
          stored?: boolean;
        };
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": {
              [key: string]: unknown;
            }[];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/tools/operations": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: {
          status?: components["schemas"]["OperationStatus"];
          user_id?: string;
          agent?: string;
          session_id?: string;
          tool_name?: string;
          tool_call_id?: string;
          everyone?: boolean;
          limit?: number;
          cursor?: string;
        };
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["OperationPage"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/tools/operations/{operation_id}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get: {
      parameters: {
        query?: {
          wait?: number;
          session_id?: string;
        };
        header?: never;
        path: {
          operation_id: string;
        };
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["Operation"];
          };
        };
      };
    };
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/events": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json":
            | components["schemas"]["GraphExecutionEvent"]
            | components["schemas"]["NodeExecutionEvent"]
            | components["schemas"]["TextDeltaEvent"]
            | components["schemas"]["NotificationEvent"];
          "application/x-ndjson":
            | components["schemas"]["GraphExecutionEvent"]
            | components["schemas"]["NodeExecutionEvent"]
            | components["schemas"]["TextDeltaEvent"]
            | components["schemas"]["NotificationEvent"];
        };
      };
      responses: {
        /** @description Accepted */
        202: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["EventsAccepted"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/resumes/{queue}/done": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path: {
          queue: string;
        };
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json": components["schemas"]["Receipts"];
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["HeldReceipts"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/resumes/{queue}/renew": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path: {
          queue: string;
        };
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json": components["schemas"]["Receipts"];
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["HeldReceipts"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/resumes/{queue}/take": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: {
          wait?: number;
          limit?: number;
        };
        header?: never;
        path: {
          queue: string;
        };
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["TakenResumes"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/execution/{graph_exec_id}/cancel": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path: {
          graph_exec_id: string;
        };
        cookie?: never;
      };
      requestBody?: {
        content: {
          "application/json": components["schemas"]["CancelRequest"] | null;
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["CancelResponse"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/items/{node_exec_id}/outcome": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path: {
          node_exec_id: string;
        };
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json": components["schemas"]["OutcomeReport"];
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["ReportedReview"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/review/request": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: {
          wait?: number;
        };
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json": components["schemas"]["ReviewRequest"];
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["ReviewAnswer"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/tools/call": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: never;
        header?: never;
        path?: never;
        cookie?: never;
      };
      requestBody: {
        content: {
          "application/json": components["schemas"]["ToolCall"];
        };
      };
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["StreamToolOutputAvailable"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/api/tools/operations/{operation_id}/cancel": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    get?: never;
    put?: never;
    post: {
      parameters: {
        query?: {
          session_id?: string;
          unless_started?: boolean;
        };
        header?: never;
        path: {
          operation_id: string;
        };
        cookie?: never;
      };
      requestBody?: never;
      responses: {
        /** @description OK */
        200: {
          headers: {
            [name: string]: unknown;
          };
          content: {
            "application/json": components["schemas"]["Operation"];
          };
        };
      };
    };
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
}
export type webhooks = Record<string, never>;
export interface components {
  schemas: {
    /** CancelRequest */
    CancelRequest: {
      /**
       * User Id
       * @description For a service: the run's owner.
       * @default null
       */
      user_id?: string | null;
      /**
       * Reason
       * @description What reviewers are told, in place of "Execution was stopped by user".
       * @default null
       */
      reason?: string | null;
      /**
       * Node Exec Ids
       * @default null
       */
      node_exec_ids?: string[] | null;
      /**
       * Opening
       * @description With either, only the reviews that are listed, and those that this opening made.
       * @default null
       */
      opening?: string | null;
    };
    /** CancelResponse */
    CancelResponse: {
      /** Cancelled Count */
      cancelled_count: number;
      /** Reviews */
      reviews: components["schemas"]["Review"][];
    };
    /**
     * ConnectedAccount
     * @description The user's own account that a tool will act with.
     */
    ConnectedAccount: {
      /**
       * Name
       * @description The connection's.
       */
      name: string;
      /**
       * Account
       * @description As its provider names it, if it does.
       * @default null
       */
      account?: string | null;
    };
    /** Decision */
    Decision: {
      /** Should Proceed */
      should_proceed: boolean;
      /** Message */
      message: string;
      review_result: components["schemas"]["ReviewResult"];
    };
    /**
     * Edit
     * @description A reviewer's change to a payload, or their answer to a question.
     */
    Edit: {
      /**
       * User Id
       * @description Null wherever a vote's is.
       */
      user_id: string | null;
      /**
       * Name
       * @default null
       */
      name?: string | null;
      /**
       * Message
       * @default null
       */
      message?: string | null;
      /**
       * Fields
       * @description The first few of the payload's own keys whose values changed.
       * @default []
       */
      fields?: string[];
      /**
       * Edited At
       * Format: date-time
       */
      edited_at: string;
    };
    /**
     * ErrorBody
     * @description The body of every REST error.
     */
    ErrorBody: {
      /** Detail */
      detail: string | components["schemas"]["Problem"][];
      /**
       * Code
       * @description A stable name for the cause.
       */
      code: string;
    };
    /**
     * EventsAccepted
     * @description The answer to events that are sent over HTTP.
     */
    EventsAccepted: {
      /**
       * Accepted
       * @description How many the broker has confirmed.
       */
      accepted: number;
    };
    /**
     * ExecutionStatus
     * @enum {string}
     */
    ExecutionStatus:
      | "INCOMPLETE"
      | "QUEUED"
      | "RUNNING"
      | "REVIEW"
      | "COMPLETED"
      | "FAILED"
      | "TERMINATED";
    /**
     * GraphExecutionEvent
     * @description A full snapshot of a run.
     */
    GraphExecutionEvent: {
      /**
       * Event Id
       * @description A repeat of one of a user's ids within the replay window is dropped.
       * @default null
       */
      event_id?: string | null;
      /**
       * @description discriminator enum property added by openapi-typescript
       * @enum {string}
       */
      event_type: "graph_execution_update";
      /** Id */
      id: string;
      /** User Id */
      user_id: string;
      /** Graph Id */
      graph_id: string;
      status: components["schemas"]["ExecutionStatus"];
      /**
       * Graph Version
       * @default 1
       */
      graph_version?: number;
      /**
       * Inputs
       * @default {}
       */
      inputs?: {
        [key: string]: unknown;
      };
      /**
       * Outputs
       * @default {}
       */
      outputs?: {
        [key: string]: unknown[];
      };
      /**
       * Started At
       * @default null
       */
      started_at?: string | null;
      /**
       * Ended At
       * @default null
       */
      ended_at?: string | null;
      /**
       * Stats
       * @default null
       */
      stats?: {
        [key: string]: unknown;
      } | null;
      /**
       * Credential Inputs
       * @default null
       */
      credential_inputs?: {
        [key: string]: unknown;
      } | null;
      /**
       * Nodes Input Masks
       * @default null
       */
      nodes_input_masks?: {
        [key: string]: unknown;
      } | null;
      /**
       * Preset Id
       * @default null
       */
      preset_id?: string | null;
      /**
       * Share Token
       * @default null
       */
      share_token?: string | null;
      /**
       * Is Shared
       * @default false
       */
      is_shared?: boolean;
    } & {
      [key: string]: unknown;
    };
    /** HeldReceipts */
    HeldReceipts: {
      /**
       * Receipts
       * @description Those that still counted. The message of any other is done, or has been taken again.
       */
      receipts: string[];
    };
    /**
     * Key
     * @description What an agent's key may do. The key itself is never stored.
     */
    Key: {
      /** Id */
      id: string;
      /** Agent */
      agent: string;
      /** Personal */
      personal: boolean;
      /** Nodes */
      nodes: string[];
      /** Users */
      users: string[];
      /** Groups */
      groups: string[];
      /** Queues */
      queues: string[];
      /**
       * Connections
       * @default []
       */
      connections?: string[];
      /**
       * Id Prefix
       * @description What the ids of its reviews must start with. It is empty unless the key is personal.
       */
      id_prefix: string;
      /** Created By */
      created_by: string;
      /**
       * Created At
       * Format: date-time
       */
      created_at: string;
      /** Expires At */
      expires_at: string | null;
      /**
       * Revoked At
       * @default null
       */
      revoked_at?: string | null;
      /**
       * Last Used At
       * @default null
       */
      last_used_at?: string | null;
    };
    /**
     * NodeExecutionEvent
     * @description A full snapshot of one call of a step.
     */
    NodeExecutionEvent: {
      /**
       * Event Id
       * @description A repeat of one of a user's ids within the replay window is dropped.
       * @default null
       */
      event_id?: string | null;
      /**
       * @description discriminator enum property added by openapi-typescript
       * @enum {string}
       */
      event_type: "node_execution_update";
      /** User Id */
      user_id: string;
      /** Graph Id */
      graph_id: string;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Node Exec Id */
      node_exec_id: string;
      /** Node Id */
      node_id: string;
      status: components["schemas"]["ExecutionStatus"];
      /**
       * Graph Version
       * @default 1
       */
      graph_version?: number;
      /**
       * Block Id
       * @default
       */
      block_id?: string;
      /**
       * Input Data
       * @default {}
       */
      input_data?: {
        [key: string]: unknown;
      };
      /**
       * Output Data
       * @default {}
       */
      output_data?: {
        [key: string]: unknown[];
      };
      /**
       * Add Time
       * @default null
       */
      add_time?: string | null;
      /**
       * Queue Time
       * @default null
       */
      queue_time?: string | null;
      /**
       * Start Time
       * @default null
       */
      start_time?: string | null;
      /**
       * End Time
       * @default null
       */
      end_time?: string | null;
    } & {
      [key: string]: unknown;
    };
    /**
     * NotificationEvent
     * @description A message for every socket of one user, or of one group.
     */
    NotificationEvent: {
      /**
       * Event Id
       * @description A repeat of one of a user's ids within the replay window is dropped.
       * @default null
       */
      event_id?: string | null;
      /**
       * @description discriminator enum property added by openapi-typescript
       * @enum {string}
       */
      event_type: "notification";
      /**
       * User Id
       * @default null
       */
      user_id?: string | null;
      /**
       * Group
       * @default null
       */
      group?: string | null;
      payload: components["schemas"]["NotificationPayload"];
    } & {
      [key: string]: unknown;
    };
    /**
     * NotificationPayload
     * @description What a `notification` frame carries. Other keys pass through.
     */
    NotificationPayload: {
      /** Type */
      type: string;
      /** Event */
      event: string;
    } & {
      [key: string]: unknown;
    };
    /**
     * Operation
     * @description A stored call.
     */
    Operation: {
      /**
       * Operation Id
       * @description Also the id of its review, if it has one.
       */
      operation_id: string;
      /** Tool Name */
      tool_name: string;
      status: components["schemas"]["OperationStatus"];
      progress: components["schemas"]["Progress"] | null;
      /** @description Null until the status is final, and again once retention has dropped it. */
      result: components["schemas"]["StreamToolOutputAvailable"] | null;
      /** User Id */
      user_id: string;
      /**
       * Agent
       * @default null
       */
      agent?: string | null;
      /** Session Id */
      session_id: string;
      /** Tool Call Id */
      tool_call_id: string;
      /**
       * Arguments
       * @description For a reviewed call, the review's payload. Null once retention has dropped them.
       */
      arguments: {
        [key: string]: unknown;
      } | null;
      /** Reviewed */
      reviewed: boolean;
      /**
       * Created At
       * Format: date-time
       */
      created_at: string;
      /** Started At */
      started_at: string | null;
      /** Finished At */
      finished_at: string | null;
      /**
       * Settled By
       * @description The admin who recorded what became of an `unknown` call.
       */
      settled_by: string | null;
      /**
       * Erased
       * @description Whether its arguments, progress and result have been removed.
       * @default false
       */
      erased?: boolean;
      /**
       * Opening
       * @description That of the request that made it.
       * @default null
       */
      opening?: string | null;
      /**
       * Tool Digest
       * @description Opaque; of the description and schema that its tool had when it was made.
       * @default null
       */
      tool_digest?: string | null;
      /**
       * Tool Version
       * @default null
       */
      tool_version?: string | null;
      /**
       * Connection
       * @description The connection whose account it acts with.
       * @default null
       */
      connection?: string | null;
    };
    /** OperationPage */
    OperationPage: {
      /** Items */
      items: components["schemas"]["Operation"][];
      /** Next Cursor */
      next_cursor: string | null;
    };
    /**
     * OperationStatus
     * @enum {string}
     */
    OperationStatus:
      | "awaiting_review"
      | "queued"
      | "running"
      | "succeeded"
      | "failed"
      | "rejected"
      | "cancelled"
      | "unknown";
    /** Outcome */
    Outcome: {
      status: components["schemas"]["OutcomeStatus"];
      /**
       * Message
       * @default null
       */
      message?: string | null;
      /**
       * Reported At
       * Format: date-time
       */
      reported_at: string;
    };
    /**
     * OutcomeReport
     * @description What came of an approved action.
     */
    OutcomeReport: {
      status: components["schemas"]["OutcomeStatus"];
      /**
       * Message
       * @default null
       */
      message?: string | null;
      /**
       * Digest
       * @description The digest of what ran.
       * @default null
       */
      digest?: string | null;
      /**
       * Settled By
       * @description For the tool runner: the admin whose finding this is.
       * @default null
       */
      settled_by?: string | null;
      /**
       * Never Dispatched
       * @description For the tool runner: no attempt reached the tool, so totals give its amounts back.
       * @default false
       */
      never_dispatched?: boolean;
    };
    /**
     * OutcomeStatus
     * @enum {string}
     */
    OutcomeStatus: "dispatched" | "succeeded" | "failed" | "cancelled" | "unknown";
    /** Problem */
    Problem: {
      /** Type */
      type: string;
      /** Loc */
      loc: (string | number)[];
      /** Msg */
      msg: string;
    };
    /** Progress */
    Progress: {
      /**
       * Message
       * @default null
       */
      message?: string | null;
      /**
       * Done
       * @default null
       */
      done?: number | null;
      /**
       * Total
       * @default null
       */
      total?: number | null;
    };
    /** Receipts */
    Receipts: {
      /** Receipts */
      receipts: string[];
    };
    /** ReportedReview */
    ReportedReview: {
      /** Node Exec Id */
      node_exec_id: string;
      /** Node Id */
      node_id: string;
      /** User Id */
      user_id: string;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Graph Id */
      graph_id: string;
      /** Graph Version */
      graph_version: number;
      /**
       * Agent
       * @description The program that asked. Null for a tool call that no agent put its name to.
       * @default null
       */
      agent?: string | null;
      /**
       * Payload
       * @description As edited.
       */
      payload: unknown;
      /** Instructions */
      instructions: string | null;
      /** Editable */
      editable: boolean;
      status: components["schemas"]["ReviewStatus"];
      /** Review Message */
      review_message: string | null;
      /**
       * Was Edited
       * @description Null until decided.
       */
      was_edited: boolean | null;
      /** Processed */
      processed: boolean;
      /**
       * Created At
       * Format: date-time
       */
      created_at: string;
      /**
       * Updated At
       * Format: date-time
       */
      updated_at: string;
      /** Reviewed At */
      reviewed_at: string | null;
      /** Original Payload */
      original_payload: unknown;
      /**
       * Digest
       * @description Opaque; changes with the payload.
       */
      digest: string;
      /** Edit Schema */
      edit_schema: {
        [key: string]: unknown;
      } | null;
      /**
       * Context
       * @description The requester's own words; never run.
       */
      context: unknown;
      /** Policy */
      policy: string | null;
      /** Quorum */
      quorum: number;
      /**
       * Votes
       * @description The votes that count: those on the current payload.
       */
      votes: components["schemas"]["Vote"][];
      /**
       * Edits
       * @description The latest 20, oldest first.
       * @default []
       */
      edits?: components["schemas"]["Edit"][];
      /** Expires At */
      expires_at: string | null;
      resolution: components["schemas"]["Resolution"] | null;
      outcome: components["schemas"]["Outcome"] | null;
      /**
       * Kind
       * @default approval
       * @enum {string}
       */
      kind?: "approval" | "question";
      /**
       * Stage
       * @description The one that it has reached, from 1.
       * @default 1
       */
      stage?: number;
      /**
       * Stages
       * @default []
       */
      stages?: components["schemas"]["Stage"][];
      /**
       * Facts
       * @description What its tool looked up. Like `totals`, it is for its reviewers and admins only.
       * @default null
       */
      facts?: {
        [key: string]: unknown;
      } | null;
      /**
       * Totals
       * @description The values that it was judged by: text where a double is not exact, and null if unknown.
       * @default null
       */
      totals?: {
        [key: string]: number | string | null;
      } | null;
      /**
       * May Decide
       * @description Whether the policy lets the caller vote.
       * @default false
       */
      may_decide?: boolean;
      /**
       * May Grant
       * @description Whether the caller's approval may make a standing approval.
       * @default false
       */
      may_grant?: boolean;
      /**
       * Repeat Of
       * @description The id of an equal call that had just run, so this one may be a retry.
       * @default null
       */
      repeat_of?: string | null;
      /**
       * May Have Run
       * @description It waited when the database was restored, so it may have been approved and run since.
       * @default false
       */
      may_have_run?: boolean;
      /**
       * Cancelled By
       * @default null
       */
      cancelled_by?: ("requester" | "owner" | "stop" | "erasure") | null;
      /**
       * Grant Id
       * @description The standing approval that approved it.
       * @default null
       */
      grant_id?: string | null;
      /**
       * Outcome Unknown
       * @description Whether its outcome is `unknown`, or its agent's report is 15 minutes overdue.
       * @default false
       */
      outcome_unknown?: boolean;
      /**
       * @description A report that came after an admin had settled the outcome, and disagrees with them.
       * @default null
       */
      late_report?: components["schemas"]["Outcome"] | null;
      /**
       * Erased
       * @description Whether its payload, and all else that people or programs wrote in it, has been removed.
       * @default false
       */
      erased?: boolean;
      /**
       * Revise
       * @description Whether it was sent back: rejected, with a message that asks for another try.
       * @default false
       */
      revise?: boolean;
      /**
       * Revises
       * @description The review that was sent back, of which this is the next try.
       * @default null
       */
      revises?: string | null;
      /**
       * Marks
       * @description Those that it was judged by. Like `facts`, for its reviewers and admins only.
       * @default null
       */
      marks?: components["schemas"]["handrail__models__reviews__Mark"][] | null;
      /** @default null */
      connection?: components["schemas"]["ConnectedAccount"] | null;
      /**
       * Tool Changed At
       * @description Since when no runner has had its tool as it was. Meanwhile it cannot be approved.
       * @default null
       */
      tool_changed_at?: string | null;
      /**
       * Stands In For
       * @description The giver in whose place the caller would vote, as their deputy.
       * @default null
       */
      stands_in_for?: string | null;
      /**
       * Waiting In Run
       * @description How many reviews waited in its run as the report came, those of other agents included.
       * @default null
       */
      waiting_in_run?: number | null;
    };
    /**
     * Resolution
     * @description What ended a review.
     * @enum {string}
     */
    Resolution: "reviewer" | "grant" | "policy" | "expired" | "cancelled";
    /**
     * ResumeMessage
     * @description Put on a resume queue, at least once, when a wait ends.
     */
    ResumeMessage: {
      /** User Id */
      user_id: string;
      /** Graph Id */
      graph_id: string;
      /** Graph Version */
      graph_version: number;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Node Exec Id */
      node_exec_id: string;
      status: components["schemas"]["ReviewStatus"];
      /**
       * Waiting
       * @description How many reviews still wait in the run. Always 0 at the end of a tool call.
       */
      waiting: number;
    };
    /** Review */
    Review: {
      /** Node Exec Id */
      node_exec_id: string;
      /** Node Id */
      node_id: string;
      /** User Id */
      user_id: string;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Graph Id */
      graph_id: string;
      /** Graph Version */
      graph_version: number;
      /**
       * Agent
       * @description The program that asked. Null for a tool call that no agent put its name to.
       * @default null
       */
      agent?: string | null;
      /**
       * Payload
       * @description As edited.
       */
      payload: unknown;
      /** Instructions */
      instructions: string | null;
      /** Editable */
      editable: boolean;
      status: components["schemas"]["ReviewStatus"];
      /** Review Message */
      review_message: string | null;
      /**
       * Was Edited
       * @description Null until decided.
       */
      was_edited: boolean | null;
      /** Processed */
      processed: boolean;
      /**
       * Created At
       * Format: date-time
       */
      created_at: string;
      /**
       * Updated At
       * Format: date-time
       */
      updated_at: string;
      /** Reviewed At */
      reviewed_at: string | null;
      /** Original Payload */
      original_payload: unknown;
      /**
       * Digest
       * @description Opaque; changes with the payload.
       */
      digest: string;
      /** Edit Schema */
      edit_schema: {
        [key: string]: unknown;
      } | null;
      /**
       * Context
       * @description The requester's own words; never run.
       */
      context: unknown;
      /** Policy */
      policy: string | null;
      /** Quorum */
      quorum: number;
      /**
       * Votes
       * @description The votes that count: those on the current payload.
       */
      votes: components["schemas"]["Vote"][];
      /**
       * Edits
       * @description The latest 20, oldest first.
       * @default []
       */
      edits?: components["schemas"]["Edit"][];
      /** Expires At */
      expires_at: string | null;
      resolution: components["schemas"]["Resolution"] | null;
      outcome: components["schemas"]["Outcome"] | null;
      /**
       * Kind
       * @default approval
       * @enum {string}
       */
      kind?: "approval" | "question";
      /**
       * Stage
       * @description The one that it has reached, from 1.
       * @default 1
       */
      stage?: number;
      /**
       * Stages
       * @default []
       */
      stages?: components["schemas"]["Stage"][];
      /**
       * Facts
       * @description What its tool looked up. Like `totals`, it is for its reviewers and admins only.
       * @default null
       */
      facts?: {
        [key: string]: unknown;
      } | null;
      /**
       * Totals
       * @description The values that it was judged by: text where a double is not exact, and null if unknown.
       * @default null
       */
      totals?: {
        [key: string]: number | string | null;
      } | null;
      /**
       * May Decide
       * @description Whether the policy lets the caller vote.
       * @default false
       */
      may_decide?: boolean;
      /**
       * May Grant
       * @description Whether the caller's approval may make a standing approval.
       * @default false
       */
      may_grant?: boolean;
      /**
       * Repeat Of
       * @description The id of an equal call that had just run, so this one may be a retry.
       * @default null
       */
      repeat_of?: string | null;
      /**
       * May Have Run
       * @description It waited when the database was restored, so it may have been approved and run since.
       * @default false
       */
      may_have_run?: boolean;
      /**
       * Cancelled By
       * @default null
       */
      cancelled_by?: ("requester" | "owner" | "stop" | "erasure") | null;
      /**
       * Grant Id
       * @description The standing approval that approved it.
       * @default null
       */
      grant_id?: string | null;
      /**
       * Outcome Unknown
       * @description Whether its outcome is `unknown`, or its agent's report is 15 minutes overdue.
       * @default false
       */
      outcome_unknown?: boolean;
      /**
       * @description A report that came after an admin had settled the outcome, and disagrees with them.
       * @default null
       */
      late_report?: components["schemas"]["Outcome"] | null;
      /**
       * Erased
       * @description Whether its payload, and all else that people or programs wrote in it, has been removed.
       * @default false
       */
      erased?: boolean;
      /**
       * Revise
       * @description Whether it was sent back: rejected, with a message that asks for another try.
       * @default false
       */
      revise?: boolean;
      /**
       * Revises
       * @description The review that was sent back, of which this is the next try.
       * @default null
       */
      revises?: string | null;
      /**
       * Marks
       * @description Those that it was judged by. Like `facts`, for its reviewers and admins only.
       * @default null
       */
      marks?: components["schemas"]["handrail__models__reviews__Mark"][] | null;
      /** @default null */
      connection?: components["schemas"]["ConnectedAccount"] | null;
      /**
       * Tool Changed At
       * @description Since when no runner has had its tool as it was. Meanwhile it cannot be approved.
       * @default null
       */
      tool_changed_at?: string | null;
      /**
       * Stands In For
       * @description The giver in whose place the caller would vote, as their deputy.
       * @default null
       */
      stands_in_for?: string | null;
    };
    /** ReviewAnswer */
    ReviewAnswer: {
      review: components["schemas"]["Review"];
      /** @description Null while the review waits. */
      decision: components["schemas"]["Decision"] | null;
      /** First Use */
      first_use: boolean;
      /**
       * Review Url
       * @description Its page in the inbox.
       * @default null
       */
      review_url?: string | null;
    };
    /** ReviewPage */
    ReviewPage: {
      /** Items */
      items: components["schemas"]["Review"][];
      /** Next Cursor */
      next_cursor: string | null;
    };
    /** ReviewRequest */
    ReviewRequest: {
      /** User Id */
      user_id: string;
      /** Node Id */
      node_id: string;
      /** Node Exec Id */
      node_exec_id: string;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Graph Id */
      graph_id: string;
      /** Input Data */
      input_data: unknown;
      /**
       * Graph Version
       * @default 1
       */
      graph_version?: number;
      /**
       * Block Name
       * @description Shown to reviewers as `instructions`.
       * @default Block
       */
      block_name?: string;
      /**
       * Editable
       * @default false
       */
      editable?: boolean;
      /**
       * Edit Schema
       * @description A JSON Schema that edits must meet.
       * @default null
       */
      edit_schema?: {
        [key: string]: unknown;
      } | null;
      /**
       * Context
       * @default null
       */
      context?: unknown;
      /**
       * Expires In
       * @description Can only shorten a policy's deadline.
       * @default null
       */
      expires_in?: number | null;
      /**
       * Resume Queue
       * @default null
       */
      resume_queue?: string | null;
      /**
       * Claim
       * @description Made up by the caller for one attempt; the first to read the decision gets `first_use`.
       * @default null
       */
      claim?: string | null;
      /**
       * Require Policy
       * @default false
       */
      require_policy?: boolean;
      /**
       * Agent
       * @description For the service key; by default `graph_id`, unless that is `chat`. A key has its own.
       * @default null
       */
      agent?: string | null;
      /**
       * Kind
       * @description A question's `input_data` is what is asked, and its `edit_schema` is the answer's.
       * @default approval
       * @enum {string}
       */
      kind?: "approval" | "question";
      /**
       * Facts
       * @description For the service key: what a tool looked up itself. Null says that looking them up failed.
       * @default null
       */
      facts?: {
        [key: string]: unknown;
      } | null;
      /**
       * Opening
       * @description Made up by the requester for one opening of its run, to know the reviews that it made.
       * @default null
       */
      opening?: string | null;
      /**
       * Repeat Of
       * @description For the service key: an equal call that has just run. Only a person approves this one.
       * @default null
       */
      repeat_of?: string | null;
      /**
       * Needs Person
       * @description For the service key: no grant or `allow` policy approves it.
       * @default false
       */
      needs_person?: boolean;
      /**
       * Tool Fingerprint
       * @description For the service key: it changes with the tool, and a grant covers only an equal one.
       * @default null
       */
      tool_fingerprint?: string | null;
      /**
       * Withdrawn
       * @description For the service key: a review that does not exist yet is made already cancelled.
       * @default false
       */
      withdrawn?: boolean;
      /**
       * Will Wait
       * @description A held request will follow, which then has nothing to write.
       * @default false
       */
      will_wait?: boolean;
      /**
       * Will Report
       * @description With `claim`: an outcome will follow, so the lack of one is listed as unknown.
       * @default false
       */
      will_report?: boolean;
      /**
       * Dispatches
       * @description With `claim`: the action starts at once, so the claim also reports it as `dispatched`.
       * @default false
       */
      dispatches?: boolean;
      /**
       * Revises
       * @description Which review this tries again, where several of its node were sent back in the run.
       * @default null
       */
      revises?: string | null;
      /**
       * @description For the service key: the account that the tool will act with.
       * @default null
       */
      connection?: components["schemas"]["ConnectedAccount"] | null;
    };
    /** ReviewResult */
    ReviewResult: {
      /**
       * Data
       * @description The payload as decided.
       */
      data: unknown;
      status: components["schemas"]["ReviewStatus"];
      /**
       * Message
       * @default
       */
      message?: string;
      /** Processed */
      processed: boolean;
      /** Node Exec Id */
      node_exec_id: string;
    };
    /** ReviewState */
    ReviewState: {
      status: components["schemas"]["ReviewStatus"];
    };
    /**
     * ReviewStatus
     * @enum {string}
     */
    ReviewStatus: "WAITING" | "APPROVED" | "REJECTED";
    /** Stage */
    Stage: {
      /**
       * Reviewers
       * @description Empty where the owner decides, and for a caller who is not one of the review's reviewers.
       */
      reviewers: string[];
      /** Quorum */
      quorum: number;
    };
    /** StreamToolOutputAvailable */
    StreamToolOutputAvailable: {
      /**
       * Type
       * @default tool-output-available
       * @constant
       */
      type?: "tool-output-available";
      /** Toolcallid */
      toolCallId: string;
      /** Toolname */
      toolName: string;
      /**
       * Output
       * @description A JSON string of an object with `type`, `message` and `session_id`.
       */
      output: string;
      /**
       * Success
       * @default true
       */
      success?: boolean;
    };
    /** TakenResume */
    TakenResume: {
      /**
       * Receipt
       * @description Renews or ends the message, until someone else takes it.
       */
      receipt: string;
      message: components["schemas"]["ResumeMessage"];
    };
    /** TakenResumes */
    TakenResumes: {
      /** Items */
      items: components["schemas"]["TakenResume"][];
    };
    /**
     * TextDeltaEvent
     * @description A piece of the text that a step is writing.
     */
    TextDeltaEvent: {
      /**
       * Event Id
       * @description A repeat of one of a user's ids within the replay window is dropped.
       * @default null
       */
      event_id?: string | null;
      /**
       * @description discriminator enum property added by openapi-typescript
       * @enum {string}
       */
      event_type: "text_delta";
      /** User Id */
      user_id: string;
      /** Graph Id */
      graph_id: string;
      /** Graph Exec Id */
      graph_exec_id: string;
      /** Node Exec Id */
      node_exec_id: string;
      /** Node Id */
      node_id: string;
      /**
       * Offset
       * @description How many code points of the step's text come before it. 0 starts the text again.
       */
      offset: number;
      /** Text */
      text: string;
    } & {
      [key: string]: unknown;
    };
    /** ToolCall */
    ToolCall: {
      /** Session Id */
      session_id: string;
      /** Tool Call Id */
      tool_call_id: string;
      /** Name */
      name: string;
      /**
       * Arguments
       * @default {}
       */
      arguments?:
        | {
            [key: string]: unknown;
          }
        | string;
      /**
       * Context
       * @description Shown to reviewers as the requester's own words.
       * @default null
       */
      context?: unknown;
      /**
       * User Id
       * @description For a service: whom the call is for.
       * @default null
       */
      user_id?: string | null;
      /**
       * Groups
       * @default null
       */
      groups?: string[] | null;
      /**
       * Agent
       * @description For the service key: the program that is calling. A key has its own.
       * @default null
       */
      agent?: string | null;
      /**
       * Resume Queue
       * @description For a program: where to announce the call's end, if this request is answered before it.
       * @default null
       */
      resume_queue?: string | null;
      /**
       * Opening
       * @description Made up by the caller for one opening of its run. An operation keeps that of its maker.
       * @default null
       */
      opening?: string | null;
    };
    /** Vote */
    Vote: {
      /**
       * User Id
       * @description Null for an owner who may not decide the review.
       */
      user_id: string | null;
      /** Approved */
      approved: boolean;
      /**
       * Message
       * @default null
       */
      message?: string | null;
      /**
       * Digest
       * @description The payload that the voter saw.
       */
      digest: string;
      /**
       * Voted At
       * Format: date-time
       */
      voted_at: string;
      /**
       * Name
       * @description From the voter's token, for showing only. Null wherever `user_id` is.
       * @default null
       */
      name?: string | null;
      /**
       * On Behalf Of
       * @description The giver in whose place a deputy voted. Null wherever `user_id` is.
       * @default null
       */
      on_behalf_of?: string | null;
      /**
       * On Behalf Of Name
       * @default null
       */
      on_behalf_of_name?: string | null;
      /**
       * Via
       * @description Null for a vote that came over the API, as the inbox's do.
       * @default null
       */
      via?: "slack" | null;
    };
    /**
     * Mark
     * @description A mark that a request bore, and the call that set it.
     */
    handrail__models__reviews__Mark: {
      /** Name */
      name: string;
      /**
       * Node Id
       * @description Null if the marks could not be read, so that every one counted as set.
       * @default null
       */
      node_id?: string | null;
      /**
       * Node Exec Id
       * @default null
       */
      node_exec_id?: string | null;
      /**
       * Graph Exec Id
       * @description The run of that call, which may be another one. Null for an MCP call with no session.
       * @default null
       */
      graph_exec_id?: string | null;
      /**
       * Set At
       * @default null
       */
      set_at?: string | null;
    };
  };
  responses: never;
  parameters: never;
  requestBodies: never;
  headers: never;
  pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
