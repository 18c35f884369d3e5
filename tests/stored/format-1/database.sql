BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE graphs (
	number INTEGER NOT NULL, 
	id VARCHAR(32) NOT NULL, 
	owner TEXT NOT NULL, 
	bytes BIGINT NOT NULL, 
	summary TEXT NOT NULL, 
	PRIMARY KEY (number), 
	UNIQUE (id)
);
INSERT INTO "graphs" VALUES(1,'2d06b035a963e52e867b','',9152,'{"id":"2d06b035a963e52e867b","name":"karate.csv","created_at":"2027-01-04T12:49:16.197448Z","node_count":34,"edge_count":78,"directed":false,"edge_labels":[],"weighted":false,"node_attributes":[],"cleanup":{"self_loops":0,"repeated_edges":0},"reading":{"format":"edgelist","columns":{"source":"source","target":"target"},"direction":"Undirected, since the file does not say. Set directed=true if the order of the ends matters.","notes":["Cells are separated by commas.","The columns are named by a header."]}}');
INSERT INTO "graphs" VALUES(2,'f22482558853ccdc9dde','',6080,'{"id":"f22482558853ccdc9dde","name":"rich.csv","created_at":"2027-01-04T12:49:16.294547Z","node_count":13,"edge_count":12,"directed":true,"edge_labels":["a","b"],"weighted":true,"node_attributes":["kind"],"cleanup":{"self_loops":0,"repeated_edges":0},"reading":{"format":"edgelist","columns":{"source":"source","target":"target","weight":"weight","label":"label"},"direction":"Directed, as requested.","notes":["Cells are separated by commas.","The columns are named by a header."]}}');
CREATE TABLE jobs (
	number INTEGER NOT NULL, 
	id VARCHAR(32) NOT NULL, 
	owner TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	status TEXT NOT NULL, 
	graph VARCHAR(32), 
	bytes BIGINT NOT NULL, 
	idempotency_key VARCHAR(64), 
	fingerprint VARCHAR(64), 
	stage TEXT NOT NULL, 
	fraction DOUBLE NOT NULL, 
	attempt INTEGER NOT NULL, 
	losses INTEGER NOT NULL, 
	team VARCHAR(32), 
	created_at DOUBLE NOT NULL, 
	sent_at DOUBLE, 
	started_at DOUBLE, 
	renewed_at DOUBLE, 
	finished_at DOUBLE, 
	load_s DOUBLE, 
	compute_s DOUBLE, 
	request TEXT NOT NULL, 
	error TEXT, 
	result TEXT, 
	PRIMARY KEY (number), 
	UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'db9d46fc5b474fbafd29','','infer','small','succeeded','2d06b035a963e52e867b',2835,NULL,NULL,'done',1.0,1,0,'bd86fed5567239598e39',1.79906695621599102023e+09,1.79906695622798061366e+09,1.79906695623699283597e+09,1.79906695623699283597e+09,1.79906695626499509811e+09,3.3454499998697428964e-03,1.78127880008105421438e-02,'{"graph":"2d06b035a963e52e867b","seed":0,"groups":3,"max_groups":100,"weights":"ignore","truth":{"file":"karate-clubs.csv","bytes":358},"method":"belief_propagation"}',NULL,'{"overlap":0.7058823529411764,"accuracy":0.8529411764705882,"nmi":0.7053379866600118,"scored_nodes":34,"confusion":{"classes":["Mr. Hi","Officer"],"counts":[[16,1,0],[0,13,4]]},"groups":3,"model":{"group_sizes":[0.4657798522425033,0.4043483096460945,0.12987183811140227],"affinity":[[8.52634856400738,1.1585184963728858,1.985810293586627],[1.1585184963728858,2.007296670633166,14.86186132154626],[1.985810293586627,14.86186132154626,10.240136970196916]],"degree_corrected":true,"directed":false,"degree_exponent":3.69},"converged":false,"sweeps":34,"free_energy":-1.2809852933322758,"estimated_overlap":0.0,"detectability":{"phase":"undetectable","kesten_stigum":3.3708001318596534,"eigenvalues":[0.705662272269873,-0.45200697919439925],"free_energy_gain":0.08002506846747291,"explanation":"Do not trust these groups: a random graph with the same degrees gives groups that fit as well."},"edges":{"direction":"none","labels":"none","weights":"none","universal_hubs":"none"},"candidates":[{"groups":3,"degree_corrected":false,"score":20.552715595228975},{"groups":3,"degree_corrected":true,"score":15.760710928066125}],"stopped_at_max_groups":false,"merges":[{"kept":1,"absorbed":2,"cost":5.3006270471740375},{"kept":0,"absorbed":1,"cost":21.370883309985018}],"notes":[],"node_count":34,"nodes":null}');
INSERT INTO "jobs" VALUES(2,'65a8c1782f41a4ce1e1d','','classify','small','succeeded','f22482558853ccdc9dde',1330,NULL,NULL,'done',1.0,1,0,'bd86fed5567239598e39',1.79906695630200958247e+09,1.79906695630699849132e+09,1799066956.30901,1799066956.30901,1.79906695631701660153e+09,1.96902700008649844676e-03,2.91753100009373156353e-03,'{"graph":"f22482558853ccdc9dde","nodes":{"file":"nodes.csv","bytes":29},"directed":true,"seed":0,"known":"kind","method":"auto"}',NULL,'{"overlap":null,"accuracy":null,"nmi":null,"scored_nodes":null,"confusion":null,"classes":["x","y"],"method":"auto","known_nodes":2,"validation":[],"estimated_accuracy":null,"converged":true,"sweeps":0,"notes":[],"node_count":13,"nodes":null}');
CREATE TABLE tokens (
	digest VARCHAR(64) NOT NULL, 
	name TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	revoked_at DOUBLE, 
	PRIMARY KEY (digest)
);
CREATE TABLE workers (
	id VARCHAR(32) NOT NULL, 
	team VARCHAR(32) NOT NULL, 
	lane TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX graphs_by_owner ON graphs (owner, number, bytes);
CREATE INDEX jobs_by_end ON jobs (finished_at);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, idempotency_key);
CREATE INDEX jobs_by_owner ON jobs (owner, number, bytes);
CREATE INDEX jobs_by_status ON jobs (status, sent_at, lane, owner, number);
COMMIT;
