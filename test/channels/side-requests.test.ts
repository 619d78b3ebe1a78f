import { expect, test } from "vitest";
import { isSideRequest } from "../../src/channels/models/side-requests.ts";

const user = (text) => ({ role: "user", content: [{ type: "text", text }] });
const reply = { role: "assistant", text: "Hello.", calls: [] };
const promptOf = (given) => ({ system: "", tools: [], messages: [user("Deploy it")], ...given });

test.for([
  { messages: [user("Provide a short title for the conversation, in title case.\n\nUser: Deploy it")] },
  { messages: [user("### Task:\nSuggest some tags.\n<chat_history>\nUSER: Deploy it\n</chat_history>")] },
  { system: "Write a title that captures the goal of this coding session. Reply with nothing else." },
  { answerSchema: { type: "object", properties: { title: { type: "string" } } } },
  { summarise: true, tools: [{ name: "shell" }] },
  { maxTokens: 0 },
])("a request about the conversation is not for the agent: %j", (given) => {
  expect(isSideRequest(promptOf(given))).toBe(true);
});

test.for([
  {},
  { messages: [user("Write a title for the pull request about the conversation list")] },
  { messages: [user("Fix the title of this chat window")] },
  { messages: [user("### Task:\nAnswer from the context.\n<context>A file</context>\nDeploy it")] },
  { messages: [user("Hi"), reply, user("Save a title for this conversation.")] },
  { answerSchema: { type: "object", properties: { title: { type: "string" }, body: { type: "string" } } } },
])("a user's own message is: %j", (given) => {
  expect(isSideRequest(promptOf(given))).toBe(false);
});
