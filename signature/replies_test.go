package signature_test

// Replies as models write them. In them ´ stands for a backtick. A want that
// starts with ! is a part of the error.
var replies = []struct{ outputs, reply, want string }{
	// Labels
	{scored, "Reply: Hello world\nScore: 3", hello},
	{scored, "Score:3\n\n\nReply:\n  Hello world  \n\n", hello},
	{scored, "**Reply:** Hello world\r\n**Score**: 3\r\n", hello},
	{scored, "**Reply: Hello world**\n**Score: 3**", hello},
	{scored, "## Reply\nHello world\n\n---\n\n## Score\n3", hello},
	{scored, "# Reply\n\nReply: Hello world\n### Score: 3", hello},
	{scored, "- **reply**: Hello world\n- __SCORE:__ 3", hello},
	{scored, "1. Reply: Hello world\n2. Score (1-5): 3.", hello},
	{scored, "Sure, here you go:\n\nReply： Hello world\nScore: **3**\n\nHope that helps!", hello},
	{scored, "Sure! Reply: Hello world\nScore: 3", hello},
	{scored, "<think>\nReply: no\nScore: 1</think>Reply: Hello world\nScore: 3", hello},
	{"dueAt:date, imageURL:url", "due_at: 2027-01-02\nImage URL: <https://a.example/b>", `{"dueAt":"2027-01-02","imageURL":"https://a.example/b"}`},
	{"userName, user_name", "User name: b\nUser Name: a", `{"userName":"a","user_name":"b"}`},
	{"summary, summaryTitle", "Summary Title: a\nSummary: b", `{"summary":"b","summaryTitle":"a"}`},
	{scored, "Reply: a\nNote: b\nScores: c\n- Score: d\n## Score\n    Score: e\nScore: 3", `{"reply":"a\nNote: b\nScores: c\n- Score: d\n## Score\n    Score: e","score":3}`},
	{"subject, body", "Subject: a\nBody: b\nSubject: c", `{"subject":"a","body":"b\nSubject: c"}`},
	{scored, "Reply: a\nScore: 3\nScore: 4", "!Score is written twice"},
	{scored, "Reply: a", `!Score is missing: write a line that starts with "Score:", then a number`},
	{scored, "Hello world", "!Reply is missing"},

	// Internal fields
	{"plan!, reply", "Plan: SECRET\nReply: a\nPlan: SECRET again", `{"reply":"a"}`},
	{"plan!, reply", "Reply: a\n- Plan: SECRET", `{"reply":"a"}`},
	{"plan!, reply", `{"plan": "SECRET", "reply": "a"}`, `{"reply":"a"}`},
	{"plan!, reply", "SECRET", "!Reply is missing"},
	{"plan!:number[], reply", "Plan: [SECRET]\nReply: a", "!Plan[0] must be a number"},

	// No label
	{"reply", "  It is four.\nReally.\n", `{"reply":"It is four.\nReally."}`},
	{"reply", "Here is the reply: use <think> tags", `{"reply":"Here is the reply: use <think> tags"}`},
	{"reply", "<think>SECRET</think>\n\nfour", `{"reply":"four"}`},
	{"reply", "SECRET\n</think>\n\nfour", `{"reply":"four"}`},
	{"reply", "<think>SECRET", "!Reply is missing"},
	{"reply", "See:\n´´´\nfirst\nReply: x\n´´´", `{"reply":"See:\n´´´\nfirst\nReply: x\n´´´"}`},
	{"reply", `Send {"reply": 1} to it.`, `{"reply":"Send {\"reply\": 1} to it."}`},
	{"reply", `{"reply": "Final Reply: 4"}`, `{"reply":"Final Reply: 4"}`},
	{"score:number", "42", `{"score":42}`},
	{"doc:json", `{"doc": 1, "b": 2}`, `{"doc":{"doc":1,"b":2}}`},
	{"doc:json", `{"doc": [1]}`, `{"doc":[1]}`},
	{"tags:string[]", "Here:\n- a\n- b", `{"tags":["a","b"]}`},
	{scored, "Here:\n´´´json\n{\n  \"Score\": \"3\",\n  \"reply\": \"Hello world\",\n  \"x\": 1\n}\n´´´", hello},

	// Fences
	{scored, "´´´\nReply: Hello world\nScore: 3\n´´´", hello},
	{scored, "´´´yaml\nScore: 3\nReply: Hello world\n´´´\nAnything else?", hello},
	{scored, "´´´\nReply: Hello world\n´´´\n´´´\nScore: 3\n´´´", hello},
	{scored, "Reply: ´´´text\nHello world\n´´´\nScore:\n´´´\n3\n´´´", hello},
	{scored, "Reply:\n´´´html\nHello world\n´´´\nScore: 3", hello},
	{scored, "Reply:\n´´´go\nx\n´´´\nSo.\nScore: 3", `{"reply":"´´´go\nx\n´´´\nSo.","score":3}`},
	{scored, "Reply: See\n´´´\nScore: 1\n´´´\nScore: 3", `{"reply":"See\n´´´\nScore: 1\n´´´","score":3}`},
	{scored, "´´´\nScore: 3\nReply: See\n´´´\nx\n´´´\nok\n´´´", `{"reply":"See\n´´´\nx\n´´´\nok","score":3}`},
	{"reply, note?", "Reply: See\n´´´\nx´´´\nNote: b", "!Reply has a code fence that is not closed"},
	{"source:code, score:number", "Source: Here it is:\n´´´py\n  a\nScore: 1\n´´´\nIt prints.\nScore: 3", `{"source":"  a\nScore: 1","score":3}`},
	{"source:code", "Source: if a:\n  b", `{"source":"if a:\n  b"}`},
	{"source:code", "´´´´md\n´´´\na\n´´´\n´´´´", `{"source":"´´´\na\n´´´"}`},

	// Arrays
	{"tags:string[]", `Tags: ["a, ]b", 'it\'s', c d, 1,]`, `{"tags":["a, ]b","it's","c d","1"]}`},
	{"tags:string[]", "Tags:\n´´´json\n[\n  \"a\",\n  \"b\"\n]\n´´´\nDone.", `{"tags":["a","b"]}`},
	{"tags:string[]", "Tags:\n1. a\n   - more\n\n2) \"b\"\n• c\n\nThat is all.", `{"tags":["a\n   - more","b","c"]}`},
	{"tags:string[], name", "Tags:\n- name: a\n- b\nName: c", `{"tags":["name: a","b"],"name":"c"}`},
	{"tags:string[]", "Tags: a, b\nc", `{"tags":["a, b","c"]}`},
	{"tags:string[]", "Tags: []", `{"tags":[]}`},
	{"tags:string[]", "Tags: None", `{"tags":[]}`},
	{"tags:string[]", "Tags:", "!Tags is missing"},
	{"tags:string[]", `Tags: ["a", "b`, "!closing bracket"},
	{"tags:string[]", "Tags: [1] Smith", "!Tags must be a JSON array"},
	{"tags:string[]", "Tags:\n- a\nb", "!Tags must be a JSON array"},
	{"sums:number[]", "Sums: -1, 2.5", `{"sums":[-1,2.5]}`},
	{`kinds:class[] "Bug, idea"`, "Kinds: bug, IDEA.", `{"kinds":["Bug","idea"]}`},
	{people, `People: [{"Age": "3", "name": "a", "x": 1}, {"name": "b", "age": null}]`, `{"people":[{"name":"a","age":3},{"name":"b"}]}`},
	{people, "People:\n{\"name\": \"a\"}\n{\"name\":\n\"b\"}", `{"people":[{"name":"a"},{"name":"b"}]}`},
	{people, "People:\n- {\"name\": \"a\"}\n- {\"name\": \"b\", \"age\": -1}", "!People[1].age must be a number, at least 0"},

	// Values
	{"aa:number, bb:number, cc:number", "Aa: 1,234.50\nBb: 9007199254740993\nCc: +.5e1", `{"aa":1234.5,"bb":9007199254740993,"cc":5}`},
	{"aa:number", "Aa: 1,5", "!Aa must be a number"},
	{"aa:number", "Aa: NaN", "!Aa must be a number"},
	{"aa:number(integer)", "Aa: 3.0", `{"aa":3}`},
	{"aa:number(integer)", "Aa: 3.5", "!a whole number"},
	{"aa:number(max 5)", "Aa: 6", "!at most 5"},
	{"aa:boolean, bb:boolean", "Aa: TRUE.\nBb: no", `{"aa":true,"bb":false}`},
	{`aa:class "follow-up, none", bb?:class "x, none"`, "Aa: \"Follow up\".\nBb: None", `{"aa":"follow-up","bb":"none"}`},
	{`aa:class "low, high"`, "Aa: medium", "!Aa must be one of: low, high"},
	{"aa?, bb?:number, cc?:date[], dd?:json, ee", "Aa: N/A\nBb: null\nCc: none\nDd: null\nEe: None", `{"ee":"None"}`},
	{"aa?", "Aa: None of them", `{"aa":"None of them"}`},
	{"aa", "Aa: null", "!Aa is missing"},
	{"aa?:number", "Aa: abc", "!(or leave Aa out)"},
	{"aa:date, bb:date", "Aa: 2027-01-02T23:00:00-08:00\nBb: January 2, 2027", `{"aa":"2027-01-02","bb":"2027-01-02"}`},
	{"aa:date", "Aa: 2027-02-30", "!YYYY-MM-DD"},
	{"aa:datetime[]", "Aa:\n- 2027-01-02T10:00:00.000Z\n- 2027-01-02 15:30+05:30\n- 2027-01-02 10:00 UTC\n- 2027-01-02 5:00 am EST\n- 2027-01-02T10:00", `{"aa":[` + ten + "," + ten + "," + ten + "," + ten + "," + ten + `]}`},
	{"aa:datetime", "Aa: 2027-01-02 10:00 Mars/Olympus", "!with its offset"},
	{"aa:dateRange, bb:dateRange", "Aa: 2027-01-02/2027-01-03\nBb: {\n\"start\": \"2027-01-02\", \"end\": \"2027-01-03\"}", `{"aa":` + days + `,"bb":` + days + `}`},
	{"aa:dateRange", "Aa: 2027-01-03 to 2027-01-02", "!not before the start"},
	{"aa:json", "Aa: ´´´json\n{\n\"aa\": [1, 2]\n}\n´´´\nAs asked.", `{"aa":{"aa":[1,2]}}`},
	{"aa:json", `Aa: {"a": }`, "!Aa is not valid JSON"},
	{"aa:json", "Aa: {\"a\": 1}\n{\"a\": 2}", "!Aa is not valid JSON"},
	{"aa:string(max 2), bb:string(format email)", "Aa: 世界\nBb: a@b.example", `{"aa":"世界","bb":"a@b.example"}`},
	{`aa:string(pattern "^(?!x)\\w+$" "no x first")`, "Aa: xy", "!no x first"},
	{"aa", "Aa: a\xe2\x82b 😀\u00a0", "{\"aa\":\"a\ufffd\ufffdb 😀\"}"},
}

const (
	scored = "reply, score:number"
	hello  = `{"reply":"Hello world","score":3}`
	people = "people:object{ name, age?:number(min 0) }[]"
	ten    = `"2027-01-02T10:00:00Z"`
	days   = `{"start":"2027-01-02","end":"2027-01-03"}`
)
